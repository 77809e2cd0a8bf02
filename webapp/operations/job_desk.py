"""The operator's view of the job table: what waits, what failed, and what can be done about each."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, select, update

from webapp.accounts import audit
from webapp.accounts.access import Actor
from webapp.audience import events
from webapp.catalog import attempts
from webapp.imports import applying
from webapp.infra.db import Tx
from webapp.infra.errors import Conflict, NotFound
from webapp.infra.paging import PAGE_SIZE, Page, paginate
from webapp.jobs.backlog import FAILED
from webapp.jobs.models import Job, jobs
from webapp.outreach import follow_up_mail

# Giving up has settled these, so running the same job again would do nothing, or skip a check.
SETTLED = {
    attempts.RETRY: "The send was reported as failed and its content erased. Its caller has to send it again.",
    applying.APPLY: "Run it again from the import's own page, which first checks that the list is still current.",
    follow_up_mail.SEND: "The broadcast's page counts this mail as not delivered.",
    events.POST: "That event was dropped. Later ones are still posted.",
}
# Anything else in a payload stays hidden: the page that a sign-in leads to, for one, can be a secret link.
_SHOWN = ("email", "version", "after", "occasion")


class Shelf(StrEnum):
    FAILED = "failed"
    WAITING = "waiting"


@dataclass(frozen=True)
class Entry:
    id: int
    name: str
    state: str
    about: dict[str, str]
    attempts: int
    error: str | None
    run_at: datetime | None
    failed_at: datetime | None
    note: str | None
    can_retry: bool
    can_discard: bool


def page(
    tx: Tx, actor: Actor, known: Collection[str], shelf: Shelf | None, number: int, size: int = PAGE_SIZE
) -> Page[Entry]:
    """The latest failures first, then what runs soonest."""
    actor.need_operator()
    query = select(jobs).order_by(jobs.c.failed_at.desc().nulls_last(), jobs.c.run_at, jobs.c.id)
    if shelf:
        query = query.where(FAILED if shelf is Shelf.FAILED else ~FAILED)
    found = paginate(tx, query, number, size)
    return replace(found, items=[_entry(tx, known, row) for row in found.items])


def retry(tx: Tx, actor: Actor, known: Collection[str], job_id: str) -> None:
    """A failed job gets all its attempts again. One that waits between attempts takes its next one now."""
    job = _locked(tx, actor, job_id)
    entry = _entry(tx, known, job)
    if not entry.can_retry:
        raise Conflict("job_not_retryable", entry.note or "This job is running or has not failed.")
    if job.failed_at:
        _revive(tx, jobs.c.id == job.id)
    else:
        job.run_at = tx.now
    audit.record(tx, actor, None, "job.retried", job.name, job_id=job.id)


def retry_failed(tx: Tx, actor: Actor, known: Collection[str]) -> int:
    actor.need_operator()
    if count := _revive(tx, jobs.c.name.in_(set(known) - SETTLED.keys())):
        audit.record(tx, actor, None, "job.retried", "every failed job", count=count)
    return count


def discard(tx: Tx, actor: Actor, known: Collection[str], job_id: str) -> None:
    job = _locked(tx, actor, job_id)
    if not _entry(tx, known, job).can_discard:
        raise Conflict("job_not_failed", "This job may still succeed, so it cannot be discarded.")
    audit.record(tx, actor, None, "job.discarded", job.name, job_id=job.id)
    tx.delete(job)


def _revive(tx: Tx, which: ColumnElement[bool]) -> int:
    tx.on_commit.append(tx.db.job_added.set)
    return tx.run(update(jobs).where(FAILED, which).values(failed_at=None, attempts=0, run_at=tx.now)).rowcount


def _locked(tx: Tx, actor: Actor, job_id: str) -> Job:
    """To anyone but the operator, a job does not exist."""
    findable = actor.is_operator and job_id.isdecimal() and len(job_id) < 19
    job = tx.get(Job, int(job_id), with_for_update=True) if findable else None
    if job is None:
        raise NotFound("job")
    return job


def _entry(tx: Tx, known: Collection[str], job: Any) -> Entry:
    failed, running = job.failed_at is not None, job.claim is not None and job.run_at > tx.now
    note = SETTLED.get(job.name) if failed else None
    if job.name not in known:
        note = "This version has no such job. It waits for a version that does."
    waiting = "retrying" if job.error else "due" if job.run_at <= tx.now else "scheduled"
    return Entry(
        id=job.id,
        name=job.name,
        state="failed" if failed else "running" if running else waiting,
        about={name: str(value) for name, value in job.payload.items() if name in _SHOWN or name.endswith("_id")},
        attempts=job.attempts,
        error=job.error,
        run_at=None if failed or running else job.run_at,
        failed_at=job.failed_at,
        note=note,
        can_retry=job.error is not None and not running and note is None,
        can_discard=failed or (job.name not in known and not running),
    )
