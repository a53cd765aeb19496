"""What the three labs share."""
