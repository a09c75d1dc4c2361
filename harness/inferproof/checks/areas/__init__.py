"""The checks, by area. Each gathers evidence for rules; the rules judge it."""
