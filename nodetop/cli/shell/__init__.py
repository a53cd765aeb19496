"""The prompt over a snapshot or the store."""
