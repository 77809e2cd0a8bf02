"""Changing the wording of a broadcast that has gone out."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from webapp.accounts import audit
from webapp.accounts.access import Actor, Can
from webapp.accounts.models import Workspace
from webapp.broadcasts import allowance, lookup, publishing, revisions, rules
from webapp.broadcasts.models import DELIVERABLE, Broadcast, Origin
from webapp.broadcasts.publishing import Attestation, Body
from webapp.infra import throttle
from webapp.infra.clock import DAY
from webapp.infra.db import Tx
from webapp.infra.errors import Conflict, Invalid
from webapp.infra.inputs import Input, Moment, OptionalLink, text

MINOR_PER_DAY = 50


class Correction(Input):
    """A field that is left out stays as it is."""

    material: bool = Field(description="True makes a new version, which counts as a send and asks everyone again.")
    body: Body | None = None
    link: OptionalLink = None
    attestation: Attestation | None = Field(None, description="Only a new version can change it.")
    due_at: Moment | None = Field(None, description="For a new version. By default people get as long as before.")
    note: Annotated[str, text(300, required=False)] = Field("", description="What changed, for the record.")


def correct(tx: Tx, actor: Actor, broadcast_id: str, change: Correction) -> Broadcast:
    broadcast, workspace = lookup.get(tx, actor, broadcast_id, Can.SEND)
    tx.lock(workspace)
    tx.lock(broadcast)
    if broadcast.origin is not Origin.PUBLISHED or broadcast.state not in DELIVERABLE:
        raise Conflict("not_live", "Only a published broadcast that has gone out can be corrected.")
    before = (broadcast.body, broadcast.link, broadcast.attestation)
    broadcast.body = change.body or broadcast.body
    if "link" in change.model_fields_set:
        broadcast.link = change.link
    if change.material:
        _new_version(tx, actor, workspace, broadcast, change)
    elif change.due_at or change.attestation not in (None, "", broadcast.attestation):
        field = "due_at" if change.due_at else "attestation"
        raise Invalid("needs_new_version", "Changing this is material, so it needs a new version.", field=field)
    elif before == (broadcast.body, broadcast.link, broadcast.attestation):
        raise Invalid("nothing_changed", "This is the same as the current text.", field="body")
    else:
        throttle.spend(tx, f"corrections:{broadcast.id}", limit=MINOR_PER_DAY, per=DAY, what="corrections in a day")
        revisions.record(tx, broadcast, actor.email, change.note)
    action = "broadcast.new_version" if change.material else "broadcast.corrected"
    audit.record(tx, actor, workspace.id, action, broadcast.id, version=broadcast.version, note=change.note)
    return broadcast


def _new_version(tx: Tx, actor: Actor, workspace: Workspace, broadcast: Broadcast, change: Correction) -> None:
    """A new version may change no word: the document behind the link may be what changed."""
    allowance.require_room(tx, workspace, tx.now)
    due = change.due_at
    if due is None and broadcast.seconds_allowed is not None:
        due = tx.now + timedelta(seconds=max(broadcast.seconds_allowed, 1))
    broadcast.due_at, fresh_expiry = rules.deadlines(broadcast.type, broadcast.mandatory, tx.now, due, None)
    broadcast.expires_at = max(broadcast.expires_at, fresh_expiry)
    if broadcast.mandatory:
        broadcast.attestation = change.attestation or broadcast.attestation
    broadcast.version += 1
    publishing.release(tx, broadcast, actor.email, change.note)
