"""Where each person starts."""

from webapp.accounts import workspaces
from webapp.accounts.access import Can, role_in
from webapp.web.routing import page
from webapp.web.visit import Reply, Visit


@page("/")
def home(visit: Visit) -> Reply:
    staffed = [row.slug for row in workspaces.mine(visit.tx, visit.actor) if row.role in Can.VIEW.roles]
    if staffed:
        last = visit.cookie("workspace")
        return visit.redirect(f"/w/{last if last in staffed else staffed[0]}/overview")
    if visit.actor.is_operator:
        return visit.render("workspaces/welcome.html")
    return visit.redirect("/inbox")


@page("/w/{slug:str}")
def workspace_home(visit: Visit, slug: str) -> Reply:
    workspace = visit.enter(slug, Can.READ)
    is_staff = role_in(visit.tx, visit.actor, workspace.id) in Can.VIEW.roles
    return visit.redirect(f"/w/{workspace.slug}/{'overview' if is_staff else 'articles'}")
