"""The list of a workspace's broadcasts, and each one's live figures."""

from datetime import timedelta
from typing import Any

from tidings.broadcast_type import BroadcastType
from webapp.accounts.access import Can, role_in
from webapp.accounts.models import Workspace
from webapp.audience import groups
from webapp.broadcasts import drafts, lookup, rules
from webapp.broadcasts.models import WENT_OUT, Broadcast, State, broadcasts
from webapp.dashboard.charts import line_chart
from webapp.delivery import figures, replies, tallies
from webapp.infra.paging import paginate
from webapp.web.routing import page, stream
from webapp.web.visit import Reply, Visit

LATEST_REPLIES = 5
WARN_OF_MISSED = timedelta(days=3)


@page("/w/{slug:str}/broadcasts")
def broadcast_list(visit: Visit, slug: str) -> Reply:
    workspace = visit.enter(slug, Can.VIEW)
    tx, counts = visit.tx, _tab_counts(visit, workspace)
    if visit.query("tab") == "drafts":
        listed = paginate(tx, drafts.listing(tx, visit.actor, slug), visit.page_number)
        return visit.render("broadcasts/drafts.html", page=listed, counts=counts)
    if visit.query("tab") == "scheduled":
        listed = paginate(tx, lookup.unsent(workspace), visit.page_number)
        audiences = {row.id: groups.names_of(tx, row.group_ids) for row in listed.items}
        return visit.render("broadcasts/scheduled.html", page=listed, counts=counts, audiences=audiences)
    query = lookup.published(workspace, visit.query("q"), visit.option("type", BroadcastType))
    return visit.render(
        "broadcasts/list.html",
        page=paginate(tx, tallies.with_stats(query.where(broadcasts.c.state.in_(WENT_OUT))), visit.page_number),
        counts=counts,
        missed=tx.count(lookup.missed(workspace, tx.now - WARN_OF_MISSED)),
        types=rules.types_for(workspace.kind),
    )


@page("/broadcasts/{broadcast_id:str}")
def broadcast_page(visit: Visit, broadcast_id: str) -> Reply:
    broadcast, visit.workspace = lookup.get(visit.tx, visit.actor, broadcast_id)
    return visit.render(
        "broadcasts/detail.html",
        under=f"/w/{visit.workspace.slug}/broadcasts",
        groups=groups.names_of(visit.tx, broadcast.group_ids),
        **_figures(visit, broadcast),
    )


@stream("/broadcasts/{broadcast_id:str}/live")
def live_figures(visit: Visit, broadcast_id: str) -> str:
    broadcast, visit.workspace = lookup.get(visit.tx, visit.actor, broadcast_id)
    return visit.fragment("broadcasts/_figures.html", **_figures(visit, broadcast))


def _tab_counts(visit: Visit, workspace: Workspace) -> dict[str, int]:
    tx = visit.tx
    counts = {"scheduled": tx.count(lookup.published(workspace).filter_by(state=State.SCHEDULED))}
    if role_in(tx, visit.actor, workspace.id) in Can.SEND.roles:
        counts["drafts"] = tx.count(drafts.listing(tx, visit.actor, workspace.slug))
    return counts


def _figures(visit: Visit, broadcast: Broadcast) -> dict[str, Any]:
    assert visit.workspace is not None
    tx = visit.tx
    if broadcast.state not in WENT_OUT:
        return {"broadcast": broadcast, "stats": None, "forecast": figures.forecast(tx, broadcast)}
    stats = figures.stats(tx, broadcast)
    return {
        "broadcast": broadcast,
        "stats": stats,
        "chart": line_chart(
            figures.reach_over_time(tx, broadcast) if stats.reached else [], visit.zone, stats.audience
        ),
        "clients": figures.reach_by_client(tx, broadcast),
        "unreached": figures.why_unreached(tx, broadcast),
        "replies": paginate(tx, replies.received(visit.workspace, broadcast.id), 1, LATEST_REPLIES),
    }
