"""Stage 5: the call to the engine. Whatever dialect it speaks, deltas, usage and errors leave here in one form."""
