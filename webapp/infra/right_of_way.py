"""Lets tool calls go ahead of long work in the same process, which competes for the interpreter and the lock."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
RECENT_SECONDS = 0.1
# While calls keep coming, long work rests this many times as long as it has just worked.
REST = 3
LONGEST_REST_SECONDS = 0.5
STRETCH_SECONDS = 0.003

_last_call = 0.0


def note_tool_call() -> None:
    global _last_call
    _last_call = time.monotonic()


def give_way(working_since: float) -> None:
    """Call it between two pieces of work, with no lock held. `working_since` is by `time.monotonic`."""
    if _last_call > working_since - RECENT_SECONDS:
        time.sleep(min(REST * (time.monotonic() - working_since), LONGEST_REST_SECONDS))


def giving_way(items: Iterable[Item]) -> Iterator[Item]:
    """For a long loop that holds no lock."""
    since = time.monotonic()
    for item in items:
        yield item
        if time.monotonic() - since > STRETCH_SECONDS:
            give_way(since)
            since = time.monotonic()
