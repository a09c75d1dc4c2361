"""Several reports together: vendors side by side, or one endpoint before and after."""
