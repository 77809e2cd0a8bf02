"""Kills a busy server many times and checks that nothing is lost, then times how soon a killed job resumes."""

import argparse
import os
import signal
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import select

from bench.installation import Installation, add_members, installation
from bench.report import Row
from tests.faults.kills import Kills
from tests.support.ports import eventually
from tests.support.smtp import MailServer
from webapp.broadcasts.publishing import FAN_OUT
from webapp.jobs.models import jobs

KILLS = 100
RESUME_SECONDS = 30


def survival(site: Installation, count: int, seed: int) -> Iterator[Row]:
    with MailServer() as smtp, tempfile.TemporaryDirectory() as folder:
        kills = Kills(site.db, site.storage, site.operator_key, smtp, Path(folder) / "log", seed)
        try:
            for _ in range(count):
                kills.kill_once()
            kills.recover_and_check()
            fault = None
        except AssertionError as error:
            fault = repr(error)
    yield Row(f"Lost or miscounted after {kills.rounds} kills", fault or "nothing", "nothing", fault is None)
    yield Row(
        "Confirmed between the kills",
        f"{len(kills.published):,} broadcasts, {len(kills.imports):,} imports, {kills.shown.total():,} showings, "
        f"{len(kills.acknowledged):,} acknowledgments, {len(smtp.messages):,} mails",
    )
    yield Row("Kills that found a job running", ", ".join(f"{n} {name}" for name, n in kills.interrupted.most_common()))


def resumption(site: Installation) -> Row:
    """From the kill until a new process holds the job, with the real lease and a cold start."""

    def claim() -> str | None:
        with site.db.read() as tx:
            return tx.run(select(jobs.c.claim).filter_by(name=FAN_OUT)).scalar()

    add_members(site.db, "crowd", 50_000)
    with site.serve() as server:
        server.api.post("/workspaces/crowd/broadcasts", json={"type": "content", "body": "News."}).raise_for_status()
        eventually(claim)
        os.kill(server.pid, signal.SIGKILL)
        killed = time.monotonic()
    dead = claim()
    assert dead, "The kill missed the fan-out."
    with site.serve():
        eventually(lambda: claim() != dead, 4 * RESUME_SECONDS)
        seconds = time.monotonic() - killed
    return Row(
        "A killed job resumes after", f"{seconds:.1f} s", f"at most {RESUME_SECONDS} s", seconds <= RESUME_SECONDS
    )


def measure(database: str, kills: int = KILLS, seed: int = 1) -> Iterator[Row]:
    with installation(database) as site:
        yield from survival(site, kills, seed)
    with installation(database) as site:
        yield resumption(site)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--kills", type=int, default=KILLS)
    parser.add_argument("--seed", type=int, default=1)
    missed = False
    for row in measure(**vars(parser.parse_args())):
        print(row, flush=True)
        missed |= row.met is False
    raise SystemExit(int(missed))


if __name__ == "__main__":
    main()
