"""Bringing a list of people into a workspace, and keeping the workspace in step with it."""
