"""Load tables into DuckDB, bind a request, and return typed results."""
