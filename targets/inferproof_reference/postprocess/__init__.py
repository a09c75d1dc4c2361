"""Stage 6: stop sequences and moderation. What a client gets does not depend on how the engine chunked it."""
