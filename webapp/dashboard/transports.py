"""A workspace's transports. No page ever repeats an address or secret that was typed."""

import json
from contextlib import suppress
from datetime import timedelta

from webapp.accounts.access import Can
from webapp.catalog import routes, transports
from webapp.dashboard.connect import HANDOVER_LIFE
from webapp.infra.errors import Unavailable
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
        made=_take_secret(visit, workspace.id),
    )


@action("/w/{slug:str}/routes/transports", form_page=transport_list)
def save_transport(visit: Visit, slug: str) -> Reply:
    workspace = visit.enter(slug, Can.MANAGE)
    new = transports.NewTransport.parse(visit.values("name", "channel", "url", "sender", "secret"))
    transport, secret = transports.save(visit.tx, visit.actor, slug, new)
    if secret:
        # It crosses the redirect in a cookie, so that a reload neither replaces it nor shows it again.
        handover = json.dumps([visit.actor.person_id, workspace.id, transport.name, secret])
        visit.set_cookie("new_secret", visit.tx.vault.encrypt(handover), HANDOVER_LIFE)
    return visit.redirect(f"/w/{workspace.slug}/routes/transports", f"The transport “{transport.name}” is saved.")


@action("/w/{slug:str}/routes/transports/{name:str}/delete")
def delete_transport(visit: Visit, slug: str, name: str) -> Reply:
    workspace = visit.enter(slug, Can.MANAGE)
    transports.delete(visit.tx, visit.actor, slug, name)
    return visit.redirect(f"/w/{workspace.slug}/routes/transports", f"The transport “{name}” was deleted.")


def _take_secret(visit: Visit, workspace_id: int) -> dict[str, str] | None:
    with suppress(Unavailable, ValueError):
        *owner, name, secret = json.loads(visit.tx.vault.decrypt(visit.cookie("new_secret") or ""))
        if owner == [visit.actor.person_id, workspace_id]:
            visit.set_cookie("new_secret", "", timedelta())
            return {"name": name, "secret": secret}
    return None
