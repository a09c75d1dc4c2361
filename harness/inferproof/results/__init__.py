"""What a run found, as the versioned data that report.json holds."""
