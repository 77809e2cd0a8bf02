"""Notes what members do for a workspace's webhooks, in the transaction in which they do it."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import insert, select

from webapp.accounts.models import Workspace, members
from webapp.audience.event_models import EventType, waiting_events, webhooks
from webapp.infra.db import Tx
from webapp.infra.tokens import new_id
from webapp.jobs.queue import enqueue_and_hold

POST = "webhook.post"


def record(tx: Tx, workspace_id: int, type_: EventType, member_ids: Collection[int], **data: object) -> None:
    """One event for each of up to a chunk of members. Without an endpoint, this is one look in an index."""
    listed = select(webhooks.c.id, webhooks.c.events).filter_by(workspace_id=workspace_id).order_by(webhooks.c.id)
    # The shared lock keeps an endpoint from being deleted under its new events.
    listeners = [row.id for row in tx.run(listed.with_for_update(read=True, key_share=True)) if type_ in row.events]
    if not listeners:
        return
    workspace = tx.get_one(Workspace, workspace_id)
    who = select(*members.c["id", "email", "name"]).where(members.c.id.in_(member_ids)).order_by(members.c.id)
    bodies = [
        body(tx, workspace, type_, member={"id": str(row.id), "email": row.email, "name": row.name}, **data)
        for row in tx.run(who)
    ]
    for webhook_id in listeners:
        rows = [{"webhook_id": webhook_id, "body": each, "created_at": tx.now} for each in bodies]
        tx.run(insert(waiting_events), rows)
        post_soon(tx, webhook_id)


def body(tx: Tx, workspace: Workspace, type_: str, **data: object) -> dict[str, Any]:
    return {
        "id": f"evt_{new_id(24)}",
        "type": type_,
        "timestamp": tx.now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "data": {"workspace": workspace.slug, **data},
    }


def post_soon(tx: Tx, webhook_id: str) -> None:
    enqueue_and_hold(tx, POST, {"webhook_id": webhook_id, "turn": new_id()}, f"{POST}:{webhook_id}")
