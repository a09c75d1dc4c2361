"""Using up the quota that the profile gives for it. docs/limits.md gives the method."""
