"""A workspace's routes: stored, offered to agents as tools, sent, retried and recorded."""
