"""Start, follow, cancel and resume the job on one board."""
