"""Stop sequences, and whether `finish_reason` tells the truth."""
