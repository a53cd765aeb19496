"""Judging a job: `where`, `why` and `check`, with their dry runs and fixes."""
