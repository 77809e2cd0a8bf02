"""Where a sender lands."""

from webapp.accounts.access import Can
from webapp.dashboard.charts import duration, line_chart
from webapp.delivery.activity import ACTIVE_DAYS
from webapp.insights import checklist, overview
from webapp.insights.results import MUTE_HOURS
from webapp.web.routing import page
from webapp.web.visit import Reply, Visit

PERIODS = {"7": "Week", "30": "Month", "90": "Quarter", "365": "Year"}


@page("/w/{slug:str}/overview")
def workspace_overview(visit: Visit, slug: str) -> Reply:
    visit.enter(slug, Can.VIEW)
    days = int(visit.query("days")) if visit.query("days") in PERIODS else overview.DEFAULT_DAYS
    found = overview.of(visit.tx, visit.actor, slug, days, visit.zone)
    return visit.render(
        "insights/overview.html",
        **vars(found),
        checklist=checklist.of(visit.tx, visit.actor, slug, found),
        chart=line_chart([(point.at, point.subscribers) for point in found.growth.points], visit.zone),
        days=days,
        periods=PERIODS,
        duration=duration,
        active_days=ACTIVE_DAYS,
        mute_hours=MUTE_HOURS,
    )
