"""Rules for /files and /batches."""
