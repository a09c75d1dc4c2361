"""Rules for function calling."""
