"""Which headers an admin may have sent to an upstream. No refusal repeats what was typed: it may be a secret."""

import re
from collections.abc import Iterable

MAX_HEADERS = 20
MAX_VALUE = 8000
_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}")
_VALUE = re.compile(r"[ -~]+")
_HOP_BY_HOP = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
_OURS = _HOP_BY_HOP | {"accept", "accept-encoding", "expect", "host", "last-event-id"}
_OUR_PREFIXES = ("content-", "mcp-", "proxy-")


def checked(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Raises ValueError, naming the fault."""
    headers: dict[str, str] = {}
    for place, (name, value) in enumerate(((name.strip(), value.strip()) for name, value in pairs), 1):
        if place > MAX_HEADERS:
            raise ValueError(f"An upstream can have {MAX_HEADERS} headers")
        if not _NAME.fullmatch(name):
            raise ValueError(f"Header {place} needs a name such as X-API-Key: up to 100 letters, digits and hyphens")
        if name.lower() in _OURS or name.lower().startswith(_OUR_PREFIXES):
            raise ValueError(f"{name} belongs to HTTP or MCP itself, so it cannot be set here")
        if name.lower() in map(str.lower, headers):
            raise ValueError(f"Header {place} has the name of an earlier one")
        if len(value) > MAX_VALUE or not _VALUE.fullmatch(value):
            raise ValueError(f"Header {place} needs a value of 1 to {MAX_VALUE:,} ASCII characters, on one line")
        headers[name] = value
    return headers
