"""Token counts: what the client is billed for."""
