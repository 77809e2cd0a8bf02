"""The operator's view of the installation, reports about senders, and suspension."""
