"""REST: workspaces."""

from datetime import datetime
from typing import Annotated

from litestar import get, patch, post
from litestar.params import FromPath, JSONBody

from webapp.accounts import workspaces
from webapp.accounts.access import Can, workspace_for
from webapp.accounts.models import Role, Scope, WorkspaceKind
from webapp.api.common import Caller, Db, Listing, Output
from webapp.infra.inputs import Input, text

TAGS = ["Workspaces"]


class WorkspaceChanges(Input):
    """A field that is left out stays as it is."""

    name: Annotated[str, text(80)] | None = None
    description: Annotated[str, text(1000, required=False, lines=True)] | None = None


class WorkspaceOut(Output):
    id: str
    slug: str
    name: str
    kind: WorkspaceKind
    description: str
    created_at: datetime
    suspended_at: datetime | None


class OwnWorkspace(WorkspaceOut):
    role: Role


@post("/workspaces", sync_to_thread=True, tags=TAGS)
def create_workspace(db: Db, actor: Caller, data: JSONBody[workspaces.NewWorkspace]) -> WorkspaceOut:
    """Make a workspace. An operator does not become a member by this; anyone else becomes its admin."""
    with db.write() as tx:
        return WorkspaceOut.model_validate(workspaces.create(tx, actor, data))


@get("/workspaces", sync_to_thread=True, tags=TAGS)
def list_workspaces(db: Db, actor: Caller) -> Listing[OwnWorkspace]:
    """The workspaces you have joined, on one page. The operator sees them all."""
    actor.need(Scope.READ, Scope.ADMIN)
    with db.read() as tx:
        found = workspaces.mine(tx, actor)
    return Listing[OwnWorkspace].whole(found)


@get("/workspaces/{slug:str}", sync_to_thread=True, tags=TAGS)
def get_workspace(db: Db, actor: Caller, slug: FromPath[str]) -> WorkspaceOut:
    """One workspace that you have joined."""
    with db.read() as tx:
        return WorkspaceOut.model_validate(workspace_for(tx, actor, Can.READ, slug))


@patch("/workspaces/{slug:str}", sync_to_thread=True, tags=TAGS)
def update_workspace(db: Db, actor: Caller, slug: FromPath[str], data: JSONBody[WorkspaceChanges]) -> WorkspaceOut:
    """Change a workspace's name or description. Needs the scope `admin`."""
    with db.write() as tx:
        current = {"name": workspace_for(tx, actor, Can.MANAGE, slug).name}
        profile = workspaces.Profile.parse(current | data.model_dump(exclude_none=True))
        return WorkspaceOut.model_validate(workspaces.update(tx, actor, slug, profile))
