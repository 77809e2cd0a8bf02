"""Who is on the other end of an MCP request."""

from dataclasses import dataclass

from tidings.client_names import client_name as client_name
from webapp.accounts import keys
from webapp.accounts.access import Actor
from webapp.accounts.key_usage import KeyUsage
from webapp.infra.db import Tx


@dataclass(slots=True)
class Caller:
    """The key is checked on first need, so that a tool call can do it within its one trip to a thread."""

    secret: str
    client: str
    usage: KeyUsage
    path: str = "/mcp"  # The endpoint: an OAuth token holds only for the one that it was issued for.
    actor: Actor | None = None

    def check(self, tx: Tx) -> Actor:
        if self.actor is None:
            self.actor = keys.authenticate(tx, self.secret, self.usage, self.client, path=self.path)
        return self.actor
