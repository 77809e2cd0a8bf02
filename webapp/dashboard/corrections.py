"""Correcting a broadcast that has gone out."""

from webapp.accounts.access import Can
from webapp.broadcasts import allowance, corrections, lookup, revisions
from webapp.web.routing import action, page
from webapp.web.visit import Reply, Visit


@page("/broadcasts/{broadcast_id:str}/correct")
def correction_form(visit: Visit, broadcast_id: str) -> Reply:
    broadcast, visit.workspace = lookup.get(visit.tx, visit.actor, broadcast_id, Can.SEND)
    return visit.render(
        "broadcasts/correct.html",
        under=f"/w/{visit.workspace.slug}/broadcasts",
        broadcast=broadcast,
        history=revisions.history(visit.tx, broadcast),
        sends_left=allowance.sends_left(visit.tx, visit.workspace, visit.tx.now),
    )


@action("/broadcasts/{broadcast_id:str}/correct", form_page=correction_form)
def correct(visit: Visit, broadcast_id: str) -> Reply:
    lookup.get(visit.tx, visit.actor, broadcast_id, Can.SEND)
    material = visit.field("change") == "material"
    typed = visit.values("body", "link", "attestation", "note") | {
        "material": material,
        "due_at": visit.moment("due_at"),
    }
    broadcast = corrections.correct(visit.tx, visit.actor, broadcast_id, corrections.Correction.parse(typed))
    done = f"Version {broadcast.version} is going out." if material else "Corrected. From now on people get this text."
    return visit.redirect(f"/broadcasts/{broadcast.id}", done)
