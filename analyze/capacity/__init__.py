"""The reports on one snapshot that judge no job, a module for each command."""
