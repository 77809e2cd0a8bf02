"""Each notice's totals, stored so that a list of notices need not count every delivery."""

from datetime import datetime
from typing import Any

from sqlalchemy import func, literal_column, select

from webapp.broadcasts.models import Broadcast, Origin
from webapp.compliance import register
from webapp.compliance.models import notice_tallies
from webapp.compliance.register import Status, Totals
from webapp.delivery.queries import d, of_version
from webapp.infra.db import Database


def recount(db: Database, broadcast_id: str) -> None:
    with db.read() as tx:
        broadcast = tx.get_one(Broadcast, broadcast_id)
        if not broadcast.mandatory or broadcast.origin is not Origin.PUBLISHED:
            return
        counted = select(register.status(tx.now).label("standing"), d.due_at, func.count()).where(of_version(broadcast))
        # Pending turns into overdue with no write, so it is kept by due date.
        counts: dict[str, Any] = {"pending_until": []}
        for status, due_at, count in tx.run(counted.group_by(literal_column("standing"), d.due_at)):
            if status == Status.PENDING:
                counts["pending_until"].append([due_at.timestamp(), count])
            else:
                counts[status] = counts.get(status, 0) + count
        fresh = {"counts": counts, "counted_at": tx.now}
    with db.write() as tx:
        insert = tx.upsert(notice_tallies).values(broadcast_id=broadcast_id, **fresh)
        is_newer = notice_tallies.c.counted_at <= insert.excluded.counted_at
        tx.run(insert.on_conflict_do_update(index_elements=["broadcast_id"], set_=fresh, where=is_newer))


def totals_of(counts: dict[str, Any], now: datetime) -> Totals:
    """From a NoticeTally's `counts`."""
    settled = dict(counts)
    for due_at, count in settled.pop("pending_until"):
        status = Status.PENDING if due_at > now.timestamp() else Status.OVERDUE
        settled[status] = settled.get(status, 0) + count
    return Totals(**settled)
