"""The reference pipeline: an OpenAI-compatible endpoint that keeps every promise."""
