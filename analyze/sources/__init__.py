"""Opens what the user pointed at: the live cluster, a file, the demo or the store."""
