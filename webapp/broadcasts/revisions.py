"""The record of every wording that a broadcast has had."""

from datetime import datetime

from sqlalchemy import select

from webapp.broadcasts.models import Broadcast, Revision, revisions
from webapp.infra.db import Tx
from webapp.infra.tokens import sha256


def record(tx: Tx, broadcast: Broadcast, author_email: str, note: str) -> Revision:
    earlier = tx.count(select(revisions.c.id).filter_by(broadcast_id=broadcast.id, version=broadcast.version))
    return tx.insert(
        Revision(
            broadcast_id=broadcast.id,
            version=broadcast.version,
            correction=earlier,
            body=broadcast.body,
            link=broadcast.link,
            attestation=broadcast.attestation,
            due_at=broadcast.due_at,
            note=note,
            text_hash=sha256(broadcast.body),
            author_email=author_email,
            created_at=tx.now,
        )
    )


def history(tx: Tx, broadcast: Broadcast) -> list[Revision]:
    """Oldest first."""
    return tx.find_all(Revision, broadcast_id=broadcast.id, order_by=revisions.c.id)


def in_force(tx: Tx, broadcast_id: str, version: int, at: datetime) -> Revision:
    """The wording that a version had at that time."""
    wordings = tx.find_all(Revision, broadcast_id=broadcast_id, version=version, order_by=revisions.c.id)
    return next((wording for wording in reversed(wordings) if wording.created_at <= at), wordings[0])
