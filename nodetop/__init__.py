"""What is really free on a batch cluster, and where a job will start."""
