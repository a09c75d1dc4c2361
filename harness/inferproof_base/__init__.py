"""What the harness and the reference pipeline both stand on: errors, files and processes. It knows no API."""
