"""Other MCP servers, reached through Tidings so that messages ride on their tools too."""
