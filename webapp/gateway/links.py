"""This process's links to upstreams, each kept for as long as it is used."""

import asyncio
import time

from webapp.gateway.client import IDLE_SECONDS, Link
from webapp.gateway.upstreams import Target
from webapp.infra.settings import Settings

SWEEP_SECONDS = 30


class Links:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._links: dict[tuple[int, object], Link] = {}
        self._keeper: asyncio.Task[None] | None = None

    def to(self, target: Target) -> Link:
        """An edit starts a new link. The old one finishes its calls, and is closed once it has been idle."""
        key = target.id, target.revision
        if key not in self._links:
            self._links[key] = Link(self._settings, target)
            self._keeper = self._keeper or asyncio.create_task(self._keep())
        return self._links[key]

    async def _keep(self) -> None:
        """Runs until the event loop's end cancels it."""
        try:
            while True:
                await asyncio.sleep(SWEEP_SECONDS)
                await self._sweep(time.monotonic())
        finally:
            await asyncio.gather(*(link.close() for link in self._links.values()))

    async def _sweep(self, now: float) -> None:
        for link in self._links.values():
            link.sweep(now)
        unused = [key for key, link in self._links.items() if not link.busy and now - link.used_at > IDLE_SECONDS]
        await asyncio.gather(*[self._links.pop(key).close() for key in unused], return_exceptions=True)
