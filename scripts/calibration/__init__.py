"""Client verdicts set against what the real clients do. See docs/clients.md."""
