"""Checks with other people's programs: real AI clients, and the protocol's conformance suite."""
