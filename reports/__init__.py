"""Draw results as text, JSON, HTML or an interactive screen."""
