"""A person's own data: taking a copy, and deleting the account."""
