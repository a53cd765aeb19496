"""The reports on a stretch of history, a module for each command."""
