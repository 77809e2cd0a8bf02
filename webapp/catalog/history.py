"""What a workspace's routes have sent. The resources and the history page read the same rows."""

from typing import Any

from sqlalchemy import Select, select

from tidings import history
from webapp.accounts.access import Actor, Can, require
from webapp.catalog import policy
from webapp.catalog.models import RouteTally, SendState, StoredRoute, route_tallies, sends
from webapp.infra.db import Tx


def sent(tx: Tx, actor: Actor, workspace_id: int | None, route: str | None = None) -> Select[*tuple[Any, ...]]:
    """The sends of the routes that the actor may see, newest first."""
    workspace = require(tx, actor, Can.NOTIFY, workspace_id)
    visible = policy.visibility(tx, actor, workspace.id)
    names = {each.route for each in tx.find_all(RouteTally, workspace_id=workspace.id)}
    names |= {each.name for each in tx.find_all(StoredRoute, workspace_id=workspace.id)}
    shown = sorted(name for name in names if visible(name) and route in (None, name))
    query = select(*(column for column in sends.c if column.name != "sealed")).where(
        sends.c.workspace_id == workspace.id
    )
    return query.where(sends.c.route.in_(shown)).order_by(sends.c.id.desc())


def recent(tx: Tx, actor: Actor, workspace_id: int | None, route: str | None = None) -> list[history.Entry]:
    """Oldest first."""
    rows = tx.run(sent(tx, actor, workspace_id, route).limit(tx.settings.route_history_size)).all()
    return [_entry(row) for row in reversed(rows)]


def stats(tx: Tx, actor: Actor, workspace_id: int | None) -> dict[str, Any]:
    workspace = require(tx, actor, Can.NOTIFY, workspace_id)
    visible = policy.visibility(tx, actor, workspace.id)
    tallies = tx.find_all(RouteTally, workspace_id=workspace.id, order_by=route_tallies.c.route)
    return history.stats(
        history.RouteTotals(t.route, t.success, t.error, t.duration_ms) for t in tallies if visible(t.route)
    )


def _entry(row: Any) -> history.Entry:
    status = "queued" if row.ended_at is None else "success" if row.state is SendState.SENT else "error"
    error = {"code": "send_failed", "message": row.error} if row.error else None
    if row.state is SendState.SUPPRESSED:
        error = {"code": "suppressed", "message": "The recipient is on the suppression list."}
    duration = round(row.render_ms + row.send_ms, 2)
    return history.Entry(row.route, row.message_id, status, duration, row.started_at, row.ended_at, error)
