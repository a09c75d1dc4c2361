"""Chaos: break a link with Toxiproxy, record both sides, and judge what the client was told."""
