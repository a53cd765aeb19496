"""The MCP server. Private: its tools and their JSON are the contract."""
