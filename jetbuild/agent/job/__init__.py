"""Start, supervise and record a job."""
