"""An admin's test of an upstream's connection."""

import threading
from dataclasses import dataclass, field
from datetime import timedelta

from tidings.results import takes_field
from tidings.text import one_line
from webapp.delivery.wording import excerpt
from webapp.gateway.probe import probe
from webapp.gateway.upstreams import Target
from webapp.infra.errors import Refusal, TooMany
from webapp.infra.settings import Settings

# Each holds one of the threads that all requests share, for as long as its upstream is silent.
MAX_AT_ONCE = 2
_running = threading.BoundedSemaphore(MAX_AT_ONCE)


@dataclass(frozen=True)
class ListedTool:
    name: str
    description: str
    carries_messages: bool


@dataclass(frozen=True)
class Finding:
    ok: bool
    problem: str | None = None
    server: str | None = None
    protocol: str | None = None
    tools: list[ListedTool] = field(default_factory=list)


def examine(settings: Settings, target: Target) -> Finding:
    """Waits for the upstream, so it belongs outside a write."""
    if not _running.acquire(blocking=False):
        message = f"{MAX_AT_ONCE} connection tests can run at once. Try again in a moment."
        raise TooMany("too_many_tests", message, retry_after=timedelta(seconds=5))
    try:
        found = probe(settings, target)
    except Refusal as failure:
        return Finding(ok=False, problem=failure.message)
    finally:
        _running.release()
    tools = [
        ListedTool(_short(tool.name), _short(tool.description or ""), takes_field(tool.output_schema))
        for tool in found.tools
    ]
    return Finding(ok=True, server=_short(found.server), protocol=_short(found.protocol), tools=tools)


def _short(text: str) -> str:
    return excerpt(one_line(text), 200)
