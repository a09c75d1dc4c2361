"""Making a request smaller while it still fails in the same way."""
