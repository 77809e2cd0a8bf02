"""A workspace's transports. No page ever repeats an address or secret that was typed."""

from webapp.accounts.access import Can
from webapp.catalog import routes, transports
from webapp.dashboard import handover
from webapp.web.routing import action, page
from webapp.web.visit import Reply, Visit


@page("/w/{slug:str}/routes/transports")
def transport_list(visit: Visit, slug: str) -> Reply:
    workspace = visit.enter(slug, Can.MANAGE)
    found = transports.listing(visit.tx, visit.actor, slug)
    stored = routes.of_workspace(visit.tx, workspace.id)
    return visit.render(
        "routes/transports.html",
        rows=[(each, [r.name for r in stored if each.id in (r.transport_id, r.fallback_id)]) for each in found],
        replacing=next((each for each in found if each.name == visit.query("replace")), None),
        made=handover.take(visit, "new_secret", workspace.id),
    )


@action("/w/{slug:str}/routes/transports", form_page=transport_list)
def save_transport(visit: Visit, slug: str) -> Reply:
    workspace = visit.enter(slug, Can.MANAGE)
    new = transports.NewTransport.parse(visit.values("name", "channel", "url", "sender", "secret"))
    transport, secret = transports.save(visit.tx, visit.actor, slug, new)
    if secret:
        handover.give(visit, "new_secret", workspace.id, {"name": transport.name, "secret": secret})
    return visit.redirect(f"/w/{workspace.slug}/routes/transports", f"The transport “{transport.name}” is saved.")


@action("/w/{slug:str}/routes/transports/{name:str}/delete")
def delete_transport(visit: Visit, slug: str, name: str) -> Reply:
    workspace = visit.enter(slug, Can.MANAGE)
    transports.delete(visit.tx, visit.actor, slug, name)
    return visit.redirect(f"/w/{workspace.slug}/routes/transports", f"The transport “{name}” was deleted.")
