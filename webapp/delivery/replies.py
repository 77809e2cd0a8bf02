"""Replies, as their sender sees them."""

from typing import Any

from sqlalchemy import Select, select

from webapp.accounts.models import Workspace, members
from webapp.broadcasts.models import broadcasts
from webapp.delivery.models import replies


def received(workspace: Workspace, broadcast_id: str | None = None, search: str = "") -> Select[*tuple[Any, ...]]:
    """Newest first."""
    query = (
        select(replies, members.c.email, members.c.name, broadcasts.c.body.label("in_reply_to"))
        .join(members, members.c.id == replies.c.member_id)
        .join(broadcasts, broadcasts.c.id == replies.c.broadcast_id)
        .where(broadcasts.c.workspace_id == workspace.id)
    )
    if broadcast_id:
        query = query.where(replies.c.broadcast_id == broadcast_id)
    if search:
        searched = replies.c.text + " " + members.c.email + " " + members.c.name
        query = query.where(searched.icontains(search, autoescape=True))
    return query.order_by(replies.c.id.desc())
