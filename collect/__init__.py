"""Run scheduler commands, keep their output, and parse it into neutral tables."""
