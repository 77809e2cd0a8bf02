"""A workspace's own ways out. Their credentials are encrypted at rest and never shown again."""

import json
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field

from tidings.channels import AppriseChannel, Channel, EmailChannel, WebhookChannel, new_webhook_secret
from tidings.text import one_line
from webapp.accounts import audit
from webapp.accounts.access import Actor, Can, workspace_for
from webapp.catalog.errors import as_refusals
from webapp.catalog.models import ChannelKind, StoredRoute, Transport, routes, transports
from webapp.infra.db import Tx
from webapp.infra.errors import Conflict, Forbidden, Invalid, NotFound
from webapp.infra.inputs import Input, Slug, text
from webapp.infra.outbound import guard_for

MAX_TRANSPORTS = 50


class NewTransport(Input):
    name: Slug
    channel: Literal[ChannelKind.EMAIL, ChannelKind.WEBHOOK, ChannelKind.APPRISE]
    url: Annotated[str, text(2000)] = Field(description="An smtp(s)://, https:// or Apprise address.")
    sender: Annotated[str, text(320, required=False)] = Field("", description="For email: the From address.")
    secret: Annotated[str, text(200, required=False)] = Field("", description="For webhook. Made for you if left out.")


def save(tx: Tx, actor: Actor, slug: str, new: NewTransport) -> tuple[Transport, str | None]:
    """Adds a transport, or replaces the credentials of the one so named. Gives a secret made here, this once."""
    workspace = workspace_for(tx, actor, Can.MANAGE, slug)
    tx.lock(workspace)
    made = new_webhook_secret() if new.channel is ChannelKind.WEBHOOK and not new.secret else None
    config = {"url": new.url, "sender": new.sender, "secret": made or new.secret}
    with as_refusals():
        channel = _channel(tx, new.channel, config)
    if isinstance(channel, AppriseChannel) and not (actor.is_operator or channel.scheme in tx.settings.apprise_schemes):
        raise Forbidden(
            "scheme_not_allowed",
            f"The operator has not allowed {channel.scheme}:// addresses. They can add this transport for you, "
            "or list the scheme in TIDINGS_APPRISE_SCHEMES.",
            field="url",
        )
    values = {
        "sealed": tx.vault.encrypt(json.dumps(config)),
        # The host of an Apprise address is often its token.
        "summary": f"{channel.scheme}://" if isinstance(channel, AppriseChannel) else urlsplit(new.url).hostname,
        "needs_recipient": channel.needs_recipient,
        "updated_at": tx.now,
    }
    transport = tx.find(Transport, workspace_id=workspace.id, name=new.name)
    if transport and transport.channel != new.channel:
        raise Conflict("name_taken", f"The {transport.channel} transport “{new.name}” has this name.", field="name")
    if transport is None and len(tx.find_all(Transport, workspace_id=workspace.id)) >= MAX_TRANSPORTS:
        raise Conflict("too_many_transports", f"A workspace can have {MAX_TRANSPORTS} transports.")
    if transport is None:
        transport = Transport.model_validate(
            {"workspace_id": workspace.id, "name": new.name, "channel": new.channel} | values
        )
    audit.record(tx, actor, workspace.id, "transport.saved", new.name, channel=new.channel)
    return tx.insert(transport.sqlmodel_update(values)), made


def listing(tx: Tx, actor: Actor, slug: str) -> list[Transport]:
    workspace = workspace_for(tx, actor, Can.MANAGE, slug)
    return tx.find_all(Transport, workspace_id=workspace.id, order_by=transports.c.name)


def delete(tx: Tx, actor: Actor, slug: str, name: str) -> None:
    workspace = workspace_for(tx, actor, Can.MANAGE, slug)
    tx.lock(workspace)
    transport = tx.find(Transport, workspace_id=workspace.id, name=one_line(name))
    if transport is None:
        raise NotFound("transport")
    if user := tx.find(StoredRoute, (routes.c.transport_id == transport.id) | (routes.c.fallback_id == transport.id)):
        raise Conflict("transport_in_use", f"The route {user.name} uses this transport. Change that route first.")
    tx.delete(transport)
    audit.record(tx, actor, workspace.id, "transport.deleted", transport.name)


def named(tx: Tx, workspace_id: int, name: str, field: str) -> Transport:
    transport = tx.find(Transport, workspace_id=workspace_id, name=name.lower())
    if transport is None:
        raise Invalid("unknown_transport", f"This workspace has no transport named “{name}”.", field=field)
    return transport


def open_channel(tx: Tx, transport_id: int) -> Channel:
    transport = tx.get_one(Transport, transport_id)
    return _channel(tx, transport.channel, json.loads(tx.vault.decrypt(transport.sealed)))


def _channel(tx: Tx, kind: ChannelKind, config: dict[str, str]) -> Channel:
    if kind is ChannelKind.EMAIL:
        return EmailChannel(config["url"], config["sender"], guard=guard_for(tx.settings))
    if kind is ChannelKind.WEBHOOK:
        return WebhookChannel(config["url"], config["secret"], guard=guard_for(tx.settings))
    return AppriseChannel(config["url"])
