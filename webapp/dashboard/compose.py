"""Writing a broadcast, with a live preview of what an assistant will get."""

from typing import Any

from litestar.datastructures import FormMultiDict

from tidings.broadcast_type import BroadcastType
from tidings.text import one_line
from webapp.accounts.access import Can
from webapp.accounts.models import Workspace
from webapp.audience import groups
from webapp.broadcasts import allowance, publishing, rules
from webapp.broadcasts.models import Origin
from webapp.broadcasts.publishing import NewBroadcast
from webapp.delivery import figures, wording
from webapp.infra.errors import Invalid
from webapp.infra.tokens import new_id
from webapp.web.routing import action, page
from webapp.web.visit import Reply, Visit

SAMPLE_ID = "k3f9a2xq"
PLACEHOLDER = "Your message goes here."


@page("/w/{slug:str}/compose")
def compose(visit: Visit, slug: str) -> Reply:
    workspace = visit.enter(slug, Can.SEND)
    if not visit.form and visit.option("type", BroadcastType) is BroadcastType.COMPLIANCE:
        visit.form = FormMultiDict({"type": BroadcastType.COMPLIANCE.value, "mandatory": "true"})
    return _form(visit, workspace)


@action("/w/{slug:str}/compose", form_page=compose)
def publish(visit: Visit, slug: str) -> Reply:
    workspace = visit.enter(slug, Can.SEND)
    if visit.field("intent") == "test":
        publishing.send_test(visit.tx, visit.actor, slug, _typed(visit))
        sent = "A test is waiting for you. Use a Tidings tool in your AI tool, or open your inbox."
        return _form(visit, workspace, flash={"kind": "success", "text": sent})
    # The form's token is the idempotency key, so a double click or a reload sends once.
    broadcast = publishing.publish(visit.tx, visit.actor, slug, _typed(visit), visit.field("token"))
    return visit.redirect(f"/broadcasts/{broadcast.id}", "Published. It arrives with each person’s next tool call.")


@action("/w/{slug:str}/compose/preview", writes=False)
def preview(visit: Visit, slug: str) -> Reply:
    return visit.partial("broadcasts/_preview.html", **_preview(visit, visit.enter(slug, Can.SEND)))


def _form(visit: Visit, workspace: Workspace, **values: Any) -> Reply:
    return visit.render(
        "broadcasts/compose.html",
        under=f"/w/{workspace.slug}/broadcasts",
        types={type_: rules.DEFAULT_LIFE[type_].days for type_ in rules.types_for(workspace.kind)},
        default_attestation=rules.DEFAULT_ATTESTATION,
        groups=groups.with_counts(visit.tx, workspace.id),
        token=new_id(20) if visit.error or not visit.field("token") else visit.field("token"),
        **_preview(visit, workspace),
        **values,
    )


def _typed(visit: Visit, body: str | None = None) -> NewBroadcast:
    type_ = visit.field("type") or BroadcastType.ANNOUNCEMENT
    mandatory = type_ == BroadcastType.COMPLIANCE and visit.checked("mandatory")
    return NewBroadcast.parse(
        {
            "type": type_,
            "body": body or visit.field("body"),
            "link": visit.field("link"),
            "dismissable": not mandatory,
            "due_at": visit.moment("due_at"),
            "attestation": visit.field("attestation") if mandatory else None,
            "signed_in_only": mandatory and visit.field("methods") == "signed_in",
            "groups": visit.fields("groups"),
            "expires_at": visit.moment("expires_at"),
        }
    )


def _preview(visit: Visit, workspace: Workspace) -> dict[str, Any]:
    tx, body = visit.tx, one_line(visit.field("body"))
    shown: dict[str, Any] = {
        "characters_left": rules.MAX_BODY - len(body),
        "sends_left": allowance.sends_left(tx, workspace, tx.now),
        "daily_sends": allowance.daily_sends(tx, workspace),
        "draft": None,
        "problem": None,
    }
    try:
        draft = publishing.compose(tx, visit.actor, workspace, _typed(visit, body or PLACEHOLDER), Origin.PUBLISHED)
    except Invalid as problem:
        return shown | {"problem": problem.message}
    draft.id = SAMPLE_ID
    paragraph = wording.paragraph(tx, draft, workspace.name, member_id=0)
    return shown | {"draft": draft, "paragraph": paragraph, "forecast": figures.forecast(tx, draft)}
