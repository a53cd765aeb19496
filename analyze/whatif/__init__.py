"""`--if`: hypothetical changes to the tables."""
