"""The REST API under /api/v1. Every module's routes are found by `webapp.web.routing.handlers_in`."""
