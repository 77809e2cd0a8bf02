"""The Tidings server: dashboard, REST API, MCP endpoint and background jobs."""
