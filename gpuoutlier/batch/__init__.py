"""Many files: folders, resuming, the report and a cluster."""
