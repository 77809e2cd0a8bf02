"""Who is on the other end of an MCP request."""

from dataclasses import dataclass

from webapp.accounts import keys
from webapp.accounts.access import Actor
from webapp.accounts.key_usage import KeyUsage
from webapp.infra.db import Tx

OTHER_CLIENT = "Other"
# A fixed list, so that a sender's chart holds no text that a subscriber's software chose.
_CLIENTS = {
    "claude-code": "Claude Code",
    "claude": "Claude",
    "codex": "Codex",
    "cursor": "Cursor",
    "gemini": "Gemini CLI",
    "opencode": "opencode",
    "visual studio code": "VS Code",
    "vscode": "VS Code",
    "copilot": "VS Code",
    "openai": "ChatGPT",
    "chatgpt": "ChatGPT",
}


def client_name(self_description: str) -> str:
    """From a User-Agent, or the name that a client gives itself."""
    described = self_description.lower()
    return next((name for mark, name in _CLIENTS.items() if mark in described), OTHER_CLIENT)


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
