"""Sample data for `tidings demo`, made through the real services."""
