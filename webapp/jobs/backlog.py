"""How much work the job table holds."""

from dataclasses import dataclass

from sqlalchemy import func, select

from webapp.infra.db import Tx
from webapp.infra.tables import count_where
from webapp.jobs.models import jobs

FAILED = jobs.c.failed_at.is_not(None)


@dataclass(frozen=True)
class Backlog:
    waiting: int
    due: int
    failed: int
    wait: float  # Seconds since the oldest due job could have started.


def measure(tx: Tx) -> Backlog:
    is_due = ~FAILED & (jobs.c.run_at <= tx.now)
    counts = count_where(~FAILED), count_where(is_due), count_where(FAILED)
    waiting, due, failed, oldest = tx.run(select(*counts, func.min(jobs.c.run_at).filter(is_due))).one()
    return Backlog(waiting, due, failed, (tx.now - oldest).total_seconds() if oldest else 0)
