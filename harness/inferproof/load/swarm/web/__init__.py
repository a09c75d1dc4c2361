"""Additions to Locust's web UI. Locust draws the page; we start and stop the runs, and supply every figure."""
