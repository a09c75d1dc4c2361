"""Sending calls and recording exactly what came back. Nothing here judges."""
