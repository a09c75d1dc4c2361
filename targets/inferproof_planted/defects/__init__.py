"""Defects, one module for each area. Each names the rule that must catch it."""
