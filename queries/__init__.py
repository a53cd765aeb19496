"""The tables and rules, as SQL."""
