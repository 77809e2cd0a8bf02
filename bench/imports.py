"""Importing 16,000 and 160,000 people through REST, each into a new installation."""

import time
from collections.abc import Iterator

from bench.installation import add_members, installation
from bench.ratios import at_most
from bench.report import Row

PATIENCE_SECONDS = 600


def staff_list(size: int) -> str:
    return "email,name,groups\n" + "".join(f"p{n}@example.com,Person {n},Team {n % 40}\n" for n in range(size))


def import_seconds(database: str, size: int) -> float:
    with installation(database) as site, site.serve() as server:
        add_members(site.db, "acme", 0)
        content, started = staff_list(size), time.perf_counter()
        outcome = server.api.post("/workspaces/acme/imports", content=content).raise_for_status().json()
        while outcome["state"] == "running" and time.perf_counter() - started < PATIENCE_SECONDS:
            time.sleep(0.1)
            outcome = server.api.get(f"/imports/{outcome['id']}").raise_for_status().json()
        if outcome["added"] != size:
            raise RuntimeError(f"The import fell short: {outcome}")
        return time.perf_counter() - started


def measure(database: str) -> Iterator[Row]:
    small, large = (import_seconds(database, size) for size in (16_000, 160_000))
    yield at_most("Import of 160,000 people against 16,000", large, small, times=12)
