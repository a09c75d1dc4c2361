"""Stage 1: TLS, authentication, validation and limits. Nothing past this stage runs for a call that it refuses."""
