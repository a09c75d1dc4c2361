"""Streams: their framing, their chunks, their pace, and their agreement with unstreamed replies."""
