"""Notices: an org's mandatory broadcasts, who owes an acknowledgment, chasing them, and the evidence."""
