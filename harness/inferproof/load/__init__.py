"""Load with Locust. See docs/load.md."""
