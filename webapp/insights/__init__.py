"""What a sender learns: the overview, exports and event webhooks."""
