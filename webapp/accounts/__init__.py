"""People, workspaces, roles, keys, sign-in and the audit log."""
