"""The Tidings library: what works without a database or a dashboard."""
