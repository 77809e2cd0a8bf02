"""The operator's pages of workspaces, and of reports about them."""

from webapp.accounts.models import WorkspaceKind
from webapp.operations import report_desk, suspension, workspace_desk
from webapp.operations.models import ReportState
from webapp.web.routing import action, came_from, page
from webapp.web.visit import Reply, Visit

ALL = "/operator/workspaces"
ONE = ALL + "/{slug:str}"
REPORTS = "/operator/reports"
REPORTS_SHOWN = 5


@page(ALL)
def list_workspaces(visit: Visit) -> Reply:
    kind, standing = visit.option("kind", WorkspaceKind), visit.option("state", workspace_desk.Standing)
    wanted = workspace_desk.Filter(visit.query("q"), kind, standing)
    return visit.render(
        "operator/workspaces.html",
        page=workspace_desk.page(visit.tx, visit.actor, wanted, visit.page_number),
        kinds=WorkspaceKind,
        filtered=wanted != workspace_desk.Filter(),
    )


@page(ONE)
def one_workspace(visit: Visit, slug: str) -> Reply:
    subject = workspace_desk.dossier(visit.tx, visit.actor, slug)
    reports = report_desk.page(visit.tx, visit.actor, None, subject.slug, visit.page_number, REPORTS_SHOWN)
    return visit.render(
        "operator/workspace.html", subject=subject, page=reports, max_daily_sends=workspace_desk.MAX_DAILY_SENDS
    )


@action(ONE, form_page=one_workspace)
def save_limits(visit: Visit, slug: str) -> Reply:
    daily_sends = visit.number("daily_sends") if visit.field("daily_sends").strip() else None
    grants = workspace_desk.Grants.parse({"daily_sends": daily_sends, "mail_anyone": visit.checked("mail_anyone")})
    workspace = workspace_desk.grant(visit.tx, visit.actor, slug, grants)
    return visit.redirect(f"{ALL}/{workspace.slug}", "Limits saved.")


@action(ONE + "/suspend", form_page=one_workspace)
def suspend(visit: Visit, slug: str) -> Reply:
    workspace = suspension.suspend(visit.tx, visit.actor, slug, suspension.Suspension.parse(visit.values("reason")))
    return visit.redirect(f"{ALL}/{workspace.slug}", f"{workspace.name} is suspended.")


@action(ONE + "/lift")
def lift(visit: Visit, slug: str) -> Reply:
    workspace = suspension.lift(visit.tx, visit.actor, slug)
    return visit.redirect(f"{ALL}/{workspace.slug}", f"{workspace.name} can send again.")


@page(REPORTS)
def list_reports(visit: Visit) -> Reply:
    state = visit.option("state", ReportState) or ReportState.OPEN
    return visit.render(
        "operator/reports.html",
        page=report_desk.page(visit.tx, visit.actor, state, "", visit.page_number),
        state=state,
        open_count=report_desk.open_count(visit.tx, visit.actor),
    )


@action(REPORTS + "/{report_id:str}/dismiss")
def dismiss_report(visit: Visit, report_id: str) -> Reply:
    report_desk.dismiss(visit.tx, visit.actor, report_id)
    origin = came_from(visit)
    return visit.redirect(origin if origin.startswith((ALL, REPORTS)) else REPORTS, "The report was dismissed.")
