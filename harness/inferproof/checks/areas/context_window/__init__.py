"""Finding the context window, and testing both sides of its edge. docs/limits.md gives the method."""
