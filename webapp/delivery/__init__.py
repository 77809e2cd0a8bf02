"""Getting a broadcast to each person, and what they then do with it."""
