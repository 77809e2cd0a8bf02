"""Recipients to whom a workspace's routes send nothing."""

from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import delete, select

from tidings.text import one_line
from webapp.accounts import audit
from webapp.accounts.access import Actor, Can, workspace_for
from webapp.catalog.models import Suppression, suppressions
from webapp.infra.db import Tx
from webapp.infra.errors import NotFound
from webapp.infra.inputs import Input, email_address, text
from webapp.infra.paging import PAGE_SIZE, Page, paginate


class NewSuppressions(Input):
    recipients: list[Annotated[str, text(320)]] = Field(min_length=1, max_length=10_000)
    reason: Annotated[str, text(200, required=False)] = ""


def add(tx: Tx, actor: Actor, slug: str, new: NewSuppressions) -> int:
    workspace = workspace_for(tx, actor, Can.MANAGE, slug)
    recipients = sorted({_spelling(recipient) for recipient in new.recipients})
    shared = {"workspace_id": workspace.id, "reason": new.reason, "created_at": tx.now}
    tx.run(tx.upsert(suppressions).on_conflict_do_nothing(), [shared | {"recipient": each} for each in recipients])
    subject = recipients[0] if len(recipients) == 1 else f"{len(recipients):,} recipients"
    audit.record(tx, actor, workspace.id, "route.suppressed", subject)
    return len(recipients)


def remove(tx: Tx, actor: Actor, slug: str, recipient: str) -> None:
    workspace = workspace_for(tx, actor, Can.MANAGE, slug)
    if not tx.run(delete(suppressions).filter_by(workspace_id=workspace.id, recipient=_spelling(recipient))).rowcount:
        raise NotFound("suppressed recipient")
    audit.record(tx, actor, workspace.id, "route.unsuppressed", _spelling(recipient))


def page(tx: Tx, actor: Actor, slug: str, search: str, number: int, size: int = PAGE_SIZE) -> Page[Any]:
    query = select(suppressions).filter_by(workspace_id=workspace_for(tx, actor, Can.MANAGE, slug).id)
    query = query.where(suppressions.c.recipient.contains(one_line(search).lower(), autoescape=True))
    return paginate(tx, query.order_by(suppressions.c.recipient), number, size)


def covers(tx: Tx, workspace_id: int, recipient: str) -> bool:
    return tx.get(Suppression, (workspace_id, _spelling(recipient))) is not None


def _spelling(recipient: str) -> str:
    """A recipient may also be a phone number or a handle."""
    try:
        return email_address(recipient)
    except ValueError:
        return one_line(recipient).lower()
