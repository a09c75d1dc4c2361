"""Chat and legacy completions: their shape, and the effect of their parameters."""
