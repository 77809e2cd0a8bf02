"""Saving, deleting and starting drafts. They are listed with the broadcasts, and open in the compose page."""

from webapp.accounts.access import Can
from webapp.broadcasts import drafts
from webapp.dashboard import compose_fields
from webapp.infra.errors import Conflict, Invalid
from webapp.web.routing import action
from webapp.web.visit import Reply, Visit


@action("/w/{slug:str}/drafts")
def autosave(visit: Visit, slug: str) -> Reply:
    workspace = visit.enter(slug, Can.SEND)
    try:
        draft = drafts.save(visit.tx, visit.actor, slug, visit.field("token"), compose_fields.draft_content(visit))
    except (Invalid, Conflict) as problem:
        return visit.partial("broadcasts/_saved.html", problem=problem.message)
    reply = visit.partial("broadcasts/_saved.html", problem=None)
    # So that reloading the page opens the draft.
    reply.headers["HX-Replace-Url"] = f"/w/{workspace.slug}/compose?draft={draft.id}"
    return reply


@action("/w/{slug:str}/drafts/{draft_id:str}/delete")
def delete_draft(visit: Visit, slug: str, draft_id: str) -> Reply:
    workspace = visit.enter(slug, Can.SEND)
    drafts.remove(visit.tx, visit.actor, slug, draft_id)
    return visit.redirect(f"/w/{workspace.slug}/broadcasts?tab=drafts", "Draft deleted.")


@action("/broadcasts/{broadcast_id:str}/duplicate")
def duplicate(visit: Visit, broadcast_id: str) -> Reply:
    draft, workspace = drafts.duplicate(visit.tx, visit.actor, broadcast_id)
    return visit.redirect(f"/w/{workspace.slug}/compose?draft={draft.id}", "Copied to a new draft.")
