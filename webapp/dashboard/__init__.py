"""The pages. Every module's routes are found by `webapp.web.routing.handlers_in`."""
