"""Forecasts of how long a job will wait, from the waits of similar jobs."""
