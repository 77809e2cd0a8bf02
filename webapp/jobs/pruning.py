"""Deletes the old rows of a table that grows with time, a batch in each transaction."""

from datetime import datetime, timedelta

from sqlalchemy import Column, ColumnElement, delete, select

from webapp.infra.db import Tx
from webapp.jobs.queue import Payload

ROWS = 1000


def step(tx: Tx, payload: Payload, made_at: Column[datetime], days: int, may_go: ColumnElement[bool]) -> Payload | None:
    """Ids rise with time, so this walks them up to the first batch with nothing old, and needs no other index."""
    table, after, cutoff = made_at.table, payload.get("after", 0), tx.now - timedelta(days=days)
    batch = tx.run(select(table.c.id, made_at).where(table.c.id > after).order_by(table.c.id).limit(ROWS)).all()
    old = [row_id for row_id, made in batch if made < cutoff]
    if not old:
        return None
    tx.run(delete(table).where(table.c.id.between(old[0], old[-1]), made_at < cutoff, may_go))
    return {"after": batch[-1].id}
