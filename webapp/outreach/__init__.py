"""Messages that follow from others: welcomes, article announcements and e-mail follow-ups."""
