"""An expert's public page."""

from webapp.accounts import workspaces
from webapp.audience import subscriptions
from webapp.web.routing import action, page
from webapp.web.visit import Reply, Visit


@page("/s/{slug:str}", public=True)
def public_page(visit: Visit, slug: str) -> Reply:
    expert = workspaces.public(visit.tx, slug)
    member = subscriptions.own_record(visit.tx, visit.actor, expert) if visit.person else None
    return visit.render("subscriptions/public.html", expert=expert, member=member)


@action("/s/{slug:str}/subscribe", form_page=public_page)
def subscribe(visit: Visit, slug: str) -> Reply:
    expert = subscriptions.subscribe(visit.tx, visit.actor, slug)
    return visit.redirect("/connect", f"You are subscribed to {expert.name}.")


@action("/s/{slug:str}/leave", form_page=public_page)
def leave(visit: Visit, slug: str) -> Reply:
    expert = subscriptions.leave(visit.tx, visit.actor, slug)
    return visit.redirect(f"/s/{expert.slug}", f"You have left {expert.name}.")
