"""Recording what a person did with a delivery, however they came to it. Callers have checked who is asking."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from webapp.accounts.access import refuse_if_suspended
from webapp.accounts.models import Workspace
from webapp.audience import events
from webapp.audience.event_models import EventType
from webapp.broadcasts import revisions
from webapp.broadcasts.models import DELIVERABLE, Broadcast
from webapp.delivery import tallies, wording
from webapp.delivery.models import Acknowledgment, Delivery, Method, Reply, ReplyKind
from webapp.infra import throttle
from webapp.infra.clock import DAY
from webapp.infra.db import Tx
from webapp.infra.errors import Conflict, NotFound

WEB = "Web"
REPLIES_PER_DAY = 30


@dataclass(frozen=True)
class Seen:
    """What a page showed the person, and when."""

    version: int
    at: datetime | None


def locked(tx: Tx, broadcast_id: str, version: int, member_id: int) -> Delivery:
    delivery = tx.get(Delivery, (broadcast_id, version, member_id), with_for_update={"key_share": True})
    if delivery is None:
        raise NotFound("message")
    return delivery


def note(tx: Tx, delivery: Delivery, client: str) -> None:
    """Whoever lists or acts on a message has been reached by it, if only through an admin."""
    if delivery.reached_at is None:
        delivery.reached_at, delivery.client = tx.now, client
    tallies.recount_soon(tx, [delivery.broadcast_id])


def behind_link(tx: Tx, token: str) -> tuple[Broadcast, int]:
    """The broadcast and member that a tracked link was made for."""
    parts = tx.vault.verify(wording.LINK, token)
    broadcast = tx.get(Broadcast, parts[0]) if parts else None
    if not parts or broadcast is None or broadcast.state not in DELIVERABLE or not broadcast.link:
        raise NotFound("link")
    refuse_if_suspended(tx.get_one(Workspace, broadcast.workspace_id))
    return broadcast, int(parts[1])


def click(tx: Tx, broadcast: Broadcast, member_id: int) -> None:
    delivery = tx.get(Delivery, (broadcast.id, broadcast.version, member_id))
    if delivery and delivery.clicked_at is None:
        delivery.clicked_at = tx.now
        note(tx, delivery, WEB)


def reply(tx: Tx, delivery: Delivery, text: str, client: str, kind: ReplyKind = ReplyKind.REPLY) -> None:
    throttle.spend(tx, f"replies:{delivery.member_id}", limit=REPLIES_PER_DAY, per=DAY, what="replies in a day")
    tx.add(
        Reply(broadcast_id=delivery.broadcast_id, member_id=delivery.member_id, kind=kind, text=text, created_at=tx.now)
    )
    delivery.replied_at = delivery.replied_at or tx.now
    note(tx, delivery, client)
    _tell_webhooks(tx, delivery, EventType.REPLIED, kind=kind, text=text)


def require_current(broadcast: Broadcast, seen_version: int) -> None:
    if seen_version != broadcast.version:
        raise Conflict(
            "newer_version",
            "This notice has changed since you saw it. Read the new version, in your inbox or with check_messages, "
            "and acknowledge that.",
        )


def acknowledge(
    tx: Tx,
    broadcast: Broadcast,
    delivery: Delivery,
    method: Method,
    client: str,
    seen_at: datetime | None = None,
    **evidence: Any,
) -> Acknowledgment:
    """The first acknowledgment of a version stands; a repeat returns it.

    `seen_at` is when the person was given the text, so that the record names that wording and no later correction.
    """
    which: dict[str, Any] = {"broadcast_id": broadcast.id, "version": delivery.version, "member_id": delivery.member_id}
    if earlier := tx.find(Acknowledgment, **which):
        return earlier
    if broadcast.signed_in_only and method is not Method.WEB:
        raise Conflict(
            "sign_in_to_acknowledge",
            f"For this notice only a signed-in acknowledgment counts. It is at {tx.settings.public_url}/inbox.",
        )
    delivery.acknowledged_at = tx.now
    note(tx, delivery, client)
    _tell_webhooks(tx, delivery, EventType.ACKNOWLEDGED, method=method)
    wording_seen = revisions.in_force(tx, broadcast.id, delivery.version, seen_at or tx.now)
    return tx.insert(Acknowledgment(**which, revision_id=wording_seen.id, method=method, at=tx.now, **evidence))


def _tell_webhooks(tx: Tx, delivery: Delivery, type_: EventType, **data: object) -> None:
    broadcast = tx.get_one(Broadcast, delivery.broadcast_id)
    about = {"id": broadcast.id, "version": delivery.version}
    events.record(tx, broadcast.workspace_id, type_, [delivery.member_id], broadcast=about, **data)
