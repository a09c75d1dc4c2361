"""Rules for /embeddings."""
