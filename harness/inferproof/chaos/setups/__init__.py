"""The three set-ups: the reference pipeline, the user's own gateway, and any remote endpoint."""
