"""The tests of nodetop."""
