"""A workspace's webhook endpoints, for its admins."""

import json
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

from pydantic import Field, field_validator
from sqlalchemy import Row, func, select

from tidings.channels.webhook import new_webhook_secret
from tidings.outbound import MAX_URL_LENGTH, http_url
from tidings.text import one_line
from webapp.accounts import audit
from webapp.accounts.access import Actor, Can, workspace_for
from webapp.accounts.models import Workspace
from webapp.audience import events
from webapp.audience.event_models import EventType, Webhook, waiting_events, webhooks
from webapp.infra import throttle
from webapp.infra.db import Database, Tx
from webapp.infra.errors import Conflict, NotFound
from webapp.infra.inputs import Input, text
from webapp.infra.outbound import check_url
from webapp.infra.tokens import new_id
from webapp.insights import posting

MOST = 5
TESTS_PER_MINUTE = 6


class NewWebhook(Input):
    url: Annotated[str, text(MAX_URL_LENGTH)]
    events: list[EventType] = Field(list(EventType), description="By default, all of them.")
    description: Annotated[str, text(80, required=False)] = ""

    @field_validator("events")
    @classmethod
    def _some(cls, chosen: list[EventType]) -> list[EventType]:
        if not chosen:
            raise ValueError("Choose at least one event")
        return [each for each in EventType if each in chosen]


@dataclass(frozen=True)
class Outcome:
    ok: bool
    error: str | None


def listing(tx: Tx, actor: Actor, slug: str) -> list[Row[*tuple[Any, ...]]]:
    """Oldest first, each with how many events are `waiting` for it."""
    workspace = workspace_for(tx, actor, Can.MANAGE, slug)
    waiting = select(func.count()).where(waiting_events.c.webhook_id == webhooks.c.id).scalar_subquery()
    query = select(webhooks, waiting.label("waiting")).filter_by(workspace_id=workspace.id)
    return list(tx.run(query.order_by(webhooks.c.created_at)))


def add(tx: Tx, actor: Actor, slug: str, new: NewWebhook) -> tuple[Webhook, str]:
    """Also gives its secret, which is never shown again."""
    workspace = workspace_for(tx, actor, Can.MANAGE, slug)
    check_url(tx.settings, new.url)
    tx.lock(workspace)
    if tx.count(select(webhooks).filter_by(workspace_id=workspace.id)) >= MOST:
        raise Conflict("too_many_webhooks", f"A workspace can have {MOST} endpoints. Delete one first.")
    secret = new_webhook_secret()
    webhook = Webhook(
        id=new_id(),
        workspace_id=workspace.id,
        description=new.description,
        host=http_url(new.url).netloc.decode(),
        sealed=tx.vault.encrypt(json.dumps({"url": new.url, "secret": secret})),
        events=list(new.events),
        created_at=tx.now,
    )
    audit.record(tx, actor, workspace.id, "webhook.created", webhook.host, events=webhook.events)
    return tx.insert(webhook), secret


def send_test(db: Database, actor: Actor, slug: str, webhook_id: str) -> Outcome:
    """One attempt, at once and ahead of whatever is waiting."""
    with db.write() as tx:
        workspace, webhook = _one(tx, actor, slug, webhook_id)
        key = f"webhook-tests:{workspace.id}"
        throttle.spend(tx, key, limit=TESTS_PER_MINUTE, per=timedelta(minutes=1), what="tests in a minute")
        body = events.body(tx, workspace, "test")
    error = posting.attempt(db, webhook, body)
    with db.write() as tx:
        posting.note_outcome(tx, webhook.id, body, error)
    return Outcome(ok=error is None, error=str(error) if error else None)


def delete(tx: Tx, actor: Actor, slug: str, webhook_id: str) -> Webhook:
    """Its waiting events go with it."""
    workspace, webhook = _one(tx, actor, slug, webhook_id)
    tx.delete(webhook)
    audit.record(tx, actor, workspace.id, "webhook.deleted", webhook.host)
    return webhook


def _one(tx: Tx, actor: Actor, slug: str, webhook_id: str) -> tuple[Workspace, Webhook]:
    workspace = workspace_for(tx, actor, Can.MANAGE, slug)
    webhook = tx.find(Webhook, id=one_line(webhook_id), workspace_id=workspace.id)
    if webhook is None:
        raise NotFound("webhook")
    return workspace, webhook
