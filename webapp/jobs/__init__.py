"""Background work, kept in one table so that a crash loses nothing."""
