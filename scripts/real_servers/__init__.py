"""Third-party servers to point the harness at: installing, running and reporting on them."""
