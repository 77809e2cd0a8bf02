"""What senders publish, and the limits on publishing."""
