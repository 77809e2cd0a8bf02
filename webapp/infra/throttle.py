"""Rate limits that hold across processes and restarts."""

from datetime import timedelta

from sqlalchemy import case, delete

from webapp.infra.clock import spell
from webapp.infra.db import Tx
from webapp.infra.errors import TooMany
from webapp.infra.models import throttles
from webapp.infra.tokens import sha256


def spend(tx: Tx, key: str, *, limit: int, per: timedelta, what: str, uses: int = 1) -> None:
    """Count `uses` against `key`, or refuse. `what` is plural: "sign-in requests"."""
    lapsed = throttles.c.resets_at <= tx.now
    fresh = tx.upsert(throttles).values(key=sha256(key), uses=uses, resets_at=tx.now + per)
    used, resets_at = tx.run(
        fresh.on_conflict_do_update(
            index_elements=["key"],
            set_={
                "uses": case((lapsed, uses), else_=throttles.c.uses + uses),
                "resets_at": case((lapsed, fresh.excluded.resets_at), else_=throttles.c.resets_at),
            },
        ).returning(throttles.c.uses, throttles.c.resets_at)
    ).one()
    if used > limit:
        raise TooMany(
            "rate_limited",
            f"Too many {what}: the limit is {limit:,}. Try again after {spell(resets_at)}.",
            retry_after=resets_at - tx.now,
        )


def forget_lapsed(tx: Tx) -> None:
    tx.run(delete(throttles).where(throttles.c.resets_at <= tx.now))
