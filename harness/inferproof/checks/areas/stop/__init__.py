"""Stop sequences, drawn from what the endpoint itself wrote."""
