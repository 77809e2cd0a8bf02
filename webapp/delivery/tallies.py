"""Keeps each broadcast's stored figures within a few seconds of its deliveries."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Select, select

from webapp.broadcasts.models import Broadcast, broadcasts
from webapp.delivery import activity, figures
from webapp.delivery.models import tallies
from webapp.infra.db import Database, Tx
from webapp.jobs.queue import Payload, enqueue_and_hold

RECOUNT = "recount"
WINDOW_SECONDS = 2


def recount_soon(tx: Tx, broadcast_ids: Iterable[str]) -> None:
    """Changes within one window share a job, which runs a second after it, or once they have all committed."""
    window = int(tx.now.timestamp()) // WINDOW_SECONDS
    at = datetime.fromtimestamp((window + 1) * WINDOW_SECONDS + 1, UTC)
    for broadcast_id in sorted(broadcast_ids):
        enqueue_and_hold(tx, RECOUNT, {"broadcast_id": broadcast_id}, f"{RECOUNT}:{broadcast_id}:{window}", at=at)


def recount(db: Database, payload: Payload) -> None:
    with db.read() as tx:
        broadcast = tx.get_one(Broadcast, payload["broadcast_id"])
        stats = figures.stats(tx, broadcast)
        to_half = figures.seconds_to_half(tx, broadcast, stats)
        counted = {"stats": vars(stats), "seconds_to_half": to_half, "counted_at": tx.now}
        last_counted_at = tx.run(select(tallies.c.counted_at).filter_by(broadcast_id=broadcast.id)).scalar()
    activity.catch_up(db, broadcast, last_counted_at)
    with db.write() as tx:
        insert = tx.upsert(tallies).values(broadcast_id=payload["broadcast_id"], **counted)
        is_newer = tallies.c.counted_at <= insert.excluded.counted_at
        tx.run(insert.on_conflict_do_update(index_elements=["broadcast_id"], set_=counted, where=is_newer))


def with_stats(query: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
    """Adds `stats` to a query of broadcasts: a dict, or None before the first count."""
    return query.add_columns(tallies.c.stats).outerjoin(tallies, tallies.c.broadcast_id == broadcasts.c.id)
