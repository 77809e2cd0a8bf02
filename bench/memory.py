"""Resident memory under load, beside FastMCP's, and whether it stays flat."""

from collections.abc import Iterator

from bench import calls, load
from bench.installation import installation, process
from bench.report import Row
from tests.support.ports import eventually

MINUTES = 5
FLAT = 0.05


def measure(database: str) -> Iterator[Row]:
    era = load.ERAS[1]
    with process(["bench.peers", "fastmcp"]) as fast:
        calls.checked(load.run(*calls.idle_calls(fast.url, era), seconds=10), "FastMCP")
        theirs = fast.resident_mb()
    with installation(database) as site:
        keys = calls.furnish(site)
        with site.serve(**calls.EVERY_CALL_SHOWS) as ours:
            eventually(calls.publish(ours, "acme"), 120)
            asking, by_minute = calls.searches(ours.url, era, keys), []
            for _ in range(MINUTES):
                # Whether each call shows a message is the other suite's matter: here one may pass its deadline.
                calls.checked(load.run(ours.url, asking, calls.is_answer, seconds=60), "Tidings")
                by_minute.append(ours.resident_mb())
    peak = max(by_minute)
    yield Row(
        "Resident memory under load",
        f"{peak:.0f} MB against {theirs:.0f} MB: {peak / theirs:.2f} × FastMCP",
        "≤ 1.5 ×",
        peak <= 1.5 * theirs,
    )
    course = ", ".join(f"{each:.0f}" for each in by_minute)
    yield Row("The same after each minute", f"{course} MB", f"within {FLAT:.0%}", peak <= by_minute[0] * (1 + FLAT))
