"""Who is asking, and what they may do in a workspace."""

from dataclasses import dataclass
from enum import Enum

from sqlalchemy import select

from tidings.text import one_line
from webapp.accounts.models import Member, MemberStatus, Person, Role, Scope, Workspace, members
from webapp.infra.db import Tx
from webapp.infra.errors import Forbidden, NotFound


@dataclass(frozen=True, slots=True)
class Actor:
    """A person acting through a browser session or a key."""

    person_id: int
    email: str
    is_operator: bool = False
    scopes: frozenset[str] = frozenset(Scope)
    key_id: str | None = None
    key_hash: str | None = None
    workspace_id: int | None = None  # The one workspace that the key may administer.
    silent: bool = False
    # Set when a workspace's own server acts for the person. It reaches that workspace's messages alone.
    host_id: int | None = None

    @classmethod
    def signed_in(cls, person: Person) -> "Actor":
        return cls(person.id, person.email, is_operator=person.is_operator)

    def need(self, *scopes: Scope) -> None:
        """Any one of `scopes` will do."""
        if self.scopes.isdisjoint(scopes):
            raise Forbidden(
                "scope_missing", f"This needs a key with the scope “{scopes[0]}”. Make one on the Connect page."
            )

    def need_operator(self) -> None:
        if not self.is_operator:
            raise Forbidden("operator_only", "Only the operator of this installation can do this.")


class Can(Enum):
    """Each permission: what it is called in a refusal, the roles that have it, and the key scopes that carry it."""

    READ = "read this workspace", tuple(Role), (Scope.READ, Scope.ADMIN)
    VIEW = "see broadcasts", (Role.ADMIN, Role.AUTHOR, Role.AUDITOR), (Scope.SEND,)
    SEND = "send broadcasts", (Role.ADMIN, Role.AUTHOR), (Scope.SEND,)
    WRITE = "edit articles", (Role.ADMIN, Role.AUTHOR), (Scope.ADMIN,)
    NOTIFY = "send notifications", (Role.ADMIN, Role.AUTHOR), (Scope.NOTIFY,)
    VIEW_MEMBERS = "see members", (Role.ADMIN, Role.AUDITOR), (Scope.ADMIN,)
    AUDIT = "see compliance records", (Role.ADMIN, Role.AUDITOR), (Scope.SEND, Scope.ADMIN)
    DELIVER = "pass messages on to members", (Role.ADMIN,), (Scope.DELIVER,)
    MANAGE = "manage this workspace", (Role.ADMIN,), (Scope.ADMIN,)

    def __init__(self, phrase: str, roles: tuple[Role, ...], scopes: tuple[Scope, ...]) -> None:
        self.phrase, self.roles, self.scopes = phrase, roles, scopes


def membership(tx: Tx, person_id: int, workspace_id: int) -> Member | None:
    return tx.find(Member, person_id=person_id, workspace_id=workspace_id, status=MemberStatus.JOINED)


def role_in(tx: Tx, actor: Actor, workspace_id: int) -> Role | None:
    """The operator acts as an admin everywhere."""
    if actor.is_operator:
        return Role.ADMIN
    member = membership(tx, actor.person_id, workspace_id) if actor.workspace_id in (None, workspace_id) else None
    return member.role if member else None


def require(tx: Tx, actor: Actor, can: Can, workspace_id: int | None, thing: str = "workspace") -> Workspace:
    """The workspace, if the actor has this permission there. To an outsider, its things do not exist."""
    role = role_in(tx, actor, workspace_id) if workspace_id else None
    if role is None:
        raise NotFound(thing)
    actor.need(*can.scopes)
    if role not in can.roles:
        raise Forbidden("role_missing", f"Your role here is {role}, which cannot {can.phrase}. Ask an admin.")
    return tx.get_one(Workspace, workspace_id)


def workspace_for(tx: Tx, actor: Actor, can: Can, slug: str) -> Workspace:
    workspace = tx.find(Workspace, slug=one_line(slug).lower())
    return require(tx, actor, can, workspace.id if workspace else None)


def allowed_scopes(tx: Tx, person_id: int, workspace_id: int | None = None) -> frozenset[Scope]:
    """The scopes that a person's roles allow right now, in one workspace or in any."""
    query = select(members.c.role).filter_by(person_id=person_id, status=MemberStatus.JOINED)
    roles = set(tx.run(query.filter_by(workspace_id=workspace_id) if workspace_id else query).scalars())
    staff = (can for can in Can if can is not Can.READ and roles.intersection(can.roles))
    return frozenset({Scope.READ, Scope.KEYS}.union(*(can.scopes for can in staff)))


def refuse_if_suspended(workspace: Workspace) -> None:
    """Says nothing of the reason, which is for the workspace's admins alone."""
    if workspace.suspended_at:
        raise Forbidden("workspace_suspended", f"The operator of this installation has suspended {workspace.name}.")
