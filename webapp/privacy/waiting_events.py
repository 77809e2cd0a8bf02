"""Webhook events that an endpoint has yet to take. Each holds copies of what deleting an account erases."""

from sqlalchemy import select, update

from webapp.accounts.models import Member
from webapp.audience.event_models import EventType, waiting_events, webhooks
from webapp.broadcasts.models import broadcasts
from webapp.compliance.register import IS_NOTICE
from webapp.infra.db import Tx
from webapp.privacy.holdings import ERASED_TEXT


def redact(tx: Tx, member: Member) -> None:
    """They still go out, naming the member as the workspace now knows them."""
    theirs = waiting_events.c.body["data"]["member"]["id"].as_string() == str(member.id)
    waiting = select(waiting_events).join(webhooks).where(webhooks.c.workspace_id == member.workspace_id, theirs)
    for event in tx.run(waiting).all():
        data = event.body["data"]
        data["member"] |= {"email": member.email, "name": member.name}
        if event.body["type"] == EventType.REPLIED and not _is_notice(tx, data["broadcast"]["id"]):
            data["text"] = ERASED_TEXT
        tx.run(update(waiting_events).filter_by(id=event.id).values(body=event.body))


def _is_notice(tx: Tx, broadcast_id: str) -> bool:
    return bool(tx.count(select(broadcasts.c.id).where(broadcasts.c.id == broadcast_id, IS_NOTICE)))
