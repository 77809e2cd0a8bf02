"""Saving and finding a workspace's routes."""

import json
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field

from tidings.routes import Route, check_distinct, flattened
from tidings.schemas import InputSchema
from tidings.templates import Templates
from tidings.text import one_line
from webapp.accounts import audit
from webapp.accounts.access import Actor, Can, workspace_for
from webapp.catalog import transports
from webapp.catalog.errors import as_refusals
from webapp.catalog.models import ChannelKind, StoredRoute, Transport, routes
from webapp.infra.db import Tx
from webapp.infra.errors import Conflict, Invalid, NotFound
from webapp.infra.inputs import DomainName, Input, text

MAX_ROUTES = 200
Source = Annotated[str, text(100_000, required=False, lines=True)]
TransportName = Annotated[str, text(50, required=False)]


class RouteSpec(Input):
    name: Annotated[str, text(200)] = Field(description="Dotted, such as transactional.welcome.")
    channel: ChannelKind
    input_schema: dict[str, Any] = Field(description="A JSON Schema for the input.")
    subject: Source | None = Field(None, description="A Liquid template.")
    body: Annotated[str, text(100_000, lines=True)] = Field(description="A Liquid template for the text.")
    html: Source | None = Field(None, description="A Liquid template, in which values are escaped.")
    description: Annotated[str, text(500, required=False)] = Field("", description="Tells an agent when to use it.")
    transport: TransportName | None = Field(None, description="Without one, email uses the operator's mail server.")
    fallback: TransportName | None = Field(None, description="A transport to try when the first fails.")
    sends_per_minute: int = Field(60, ge=1, le=10_000)
    allowed_domains: list[DomainName] = Field([], max_length=100, description="Of recipients. Without any, all.")


def draft(tx: Tx, workspace_id: int, spec: RouteSpec) -> StoredRoute:
    """The route as it would be saved, checked but not stored."""
    transport, fallback = (
        transports.named(tx, workspace_id, name, field) if name else None
        for name, field in ((spec.transport, "transport"), (spec.fallback, "fallback"))
    )
    _check_transports(spec, transport, fallback)
    stored = StoredRoute(
        **spec.model_dump(exclude={"transport", "fallback"}),
        workspace_id=workspace_id,
        flat_name=flattened(spec.name),
        transport_id=transport.id if transport else None,
        fallback_id=fallback.id if fallback else None,
        updated_at=tx.now,
    )
    with as_refusals():
        route = compiled(tx, stored)
    kinds = {spec.channel, fallback.channel if fallback else None}
    if spec.allowed_domains and kinds.isdisjoint((ChannelKind.EMAIL, ChannelKind.INBOX)):
        raise Invalid("invalid_input", "Only email and inbox routes have recipient domains.", field="allowed_domains")
    known = route.schema.advertised.get("properties")
    if (known or "properties" in spec.input_schema) and (
        unknown := sorted(set(route.templates.variables) - set(known or ()))
    ):
        raise Invalid("unknown_variable", f"The templates use “{unknown[0]}”, which is no field of the input.")
    return stored


def _check_transports(spec: RouteSpec, transport: Transport | None, fallback: Transport | None) -> None:
    if transport and transport.channel is not spec.channel:
        problem = f"“{transport.name}” is a transport for {transport.channel}, not for {spec.channel}."
        raise Invalid("wrong_transport", problem, field="transport")
    if transport is None and spec.channel in (ChannelKind.WEBHOOK, ChannelKind.APPRISE):
        raise Invalid("transport_needed", f"Add a transport for {spec.channel}, and name it here.", field="transport")
    if fallback and (fallback is transport or spec.channel is ChannelKind.INBOX):
        problem = "An inbox route needs no fallback." if transport is None else "Choose another transport."
        raise Invalid("wrong_transport", problem, field="fallback")


def save(tx: Tx, actor: Actor, slug: str, spec: RouteSpec, replacing: str | None = None) -> StoredRoute:
    workspace = workspace_for(tx, actor, Can.MANAGE, slug)
    tx.lock(workspace)
    current = get(tx, workspace.id, replacing) if replacing else None
    others = [route.name for route in of_workspace(tx, workspace.id) if route is not current]
    fresh = draft(tx, workspace.id, spec)
    with as_refusals():
        check_distinct(spec.name, others)
    if len(others) >= MAX_ROUTES:
        raise Conflict("too_many_routes", f"A workspace can have {MAX_ROUTES} routes.")
    audit.record(tx, actor, workspace.id, "route.changed" if current else "route.created", spec.name)
    return tx.insert(current.sqlmodel_update(fresh.model_dump(exclude={"id"})) if current else fresh)


def delete(tx: Tx, actor: Actor, slug: str, name: str) -> None:
    workspace = workspace_for(tx, actor, Can.MANAGE, slug)
    tx.lock(workspace)
    tx.delete(route := get(tx, workspace.id, name))
    audit.record(tx, actor, workspace.id, "route.deleted", route.name)


def of_workspace(tx: Tx, workspace_id: int) -> list[StoredRoute]:
    return tx.find_all(StoredRoute, workspace_id=workspace_id, order_by=routes.c.name)


def get(tx: Tx, workspace_id: int, name: str) -> StoredRoute:
    """By its dotted or its flattened name."""
    route = tx.find(StoredRoute, workspace_id=workspace_id, flat_name=flattened(one_line(name)))
    if route is None:
        raise NotFound("route")
    return route


def spec_of(tx: Tx, stored: StoredRoute) -> RouteSpec:
    names: dict[str, Any] = {
        field: tx.get_one(Transport, transport_id).name
        for field, transport_id in (("transport", stored.transport_id), ("fallback", stored.fallback_id))
        if transport_id
    }
    return RouteSpec.model_construct(**stored.model_dump(include=set(RouteSpec.model_fields)), **names)


def compiled(tx: Tx, stored: StoredRoute) -> Route:
    ways = (stored.transport_id, stored.fallback_id)
    return Route(
        stored.name,
        _schema(json.dumps(stored.input_schema)),
        _templates(stored.body, stored.subject or None, stored.html or None),
        description=stored.description,
        needs_recipient=not stored.transport_id
        or any(tx.get_one(Transport, each).needs_recipient for each in ways if each),
        allowed_domains=stored.allowed_domains,
    )


@lru_cache(maxsize=256)
def _schema(source: str) -> InputSchema:
    return InputSchema(json.loads(source))


_templates = lru_cache(maxsize=256)(Templates)
