"""What a job's steps do."""
