"""The list of a workspace's broadcasts, and each one's live figures."""

from typing import Any

from tidings.broadcast_type import BroadcastType
from webapp.accounts.access import Can
from webapp.audience import groups
from webapp.broadcasts import lookup, rules
from webapp.broadcasts.models import Broadcast
from webapp.dashboard.charts import line_chart
from webapp.delivery import figures, replies, tallies
from webapp.infra.paging import paginate
from webapp.web.routing import page, stream
from webapp.web.visit import Reply, Visit

LATEST_REPLIES = 5


@page("/w/{slug:str}/broadcasts")
def broadcast_list(visit: Visit, slug: str) -> Reply:
    workspace = visit.enter(slug, Can.VIEW)
    query = lookup.published(workspace, visit.query("q"), visit.option("type", BroadcastType))
    listed = paginate(visit.tx, tallies.with_stats(query), visit.page_number)
    return visit.render("broadcasts/list.html", page=listed, types=rules.types_for(workspace.kind))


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


@page("/w/{slug:str}/replies")
def reply_list(visit: Visit, slug: str) -> Reply:
    query = replies.received(visit.enter(slug, Can.VIEW), visit.query("broadcast"), visit.query("q"))
    return visit.render("broadcasts/replies.html", page=paginate(visit.tx, query, visit.page_number))


def _figures(visit: Visit, broadcast: Broadcast) -> dict[str, Any]:
    assert visit.workspace is not None
    tx = visit.tx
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
