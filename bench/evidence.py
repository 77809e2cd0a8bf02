"""The evidence exports at 16,000 and 160,000 people: their time, and the server's memory meanwhile."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from bench import history
from bench.installation import Server, add_members, installation
from bench.ratios import at_most
from bench.report import Row

FORMATS = ("csv", "json")
MOST_EXTRA_MB = 4


@dataclass(frozen=True)
class Export:
    seconds: float
    growth_mb: float


def download(server: Server, path: str, size: int) -> Export:
    resident, started = server.resident_mb(), time.perf_counter()
    peak, lines = resident, 0
    with server.api.stream("GET", path) as reply:
        for chunk in reply.iter_bytes():
            peak, lines = max(peak, server.resident_mb()), lines + chunk.count(b"\n")
    if not size < lines < size + 100:
        raise RuntimeError(f"{path} has {lines:,} lines for {size:,} people.")
    return Export(time.perf_counter() - started, peak - resident)


def exports(database: str, size: int, rounds: int) -> dict[str, Export]:
    """By format: the median time, and the most that memory grew."""
    with installation(database) as site:
        add_members(site.db, "acme", size)
        history.add_groups(site.db, "acme")
        notice, found = history.add_broadcasts(site.db, "acme", 1), {}
        with site.serve() as server:
            for kind in FORMATS:
                path = f"/broadcasts/{notice}/evidence.{kind}"
                server.api.get(path, params={"q": "p1@"}).raise_for_status()  # Warms up the server.
                runs = [download(server, path, size) for _ in range(rounds)]
                found[kind] = Export(median(run.seconds for run in runs), max(run.growth_mb for run in runs))
        return found


def measure(database: str) -> Iterator[Row]:
    smaller, larger = exports(database, 16_000, rounds=3), exports(database, 160_000, rounds=1)
    for kind in FORMATS:
        small, large, name = smaller[kind], larger[kind], f"Evidence as {kind.upper()}, 160,000 people against 16,000"
        yield at_most(name, large.seconds, small.seconds, times=12)
        figure = f"+{large.growth_mb:.1f} MB against +{small.growth_mb:.1f} MB"
        is_flat = large.growth_mb <= small.growth_mb + MOST_EXTRA_MB
        yield Row(f"{name}: memory", figure, f"at most {MOST_EXTRA_MB} MB more", is_flat)
