"""A request of the user's own: read it, send it, judge it and shrink it."""
