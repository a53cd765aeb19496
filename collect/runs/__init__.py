"""`job_runs`: finished jobs from accounting, logs or snapshots, and their place in the store."""
