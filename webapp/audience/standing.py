"""The one place where a member's status changes, and the rule that a workspace keeps an admin."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from sqlalchemy import case, select, update

from webapp.accounts.models import ACTIVE, Member, MemberStatus, Role, Workspace, members, people
from webapp.infra.db import Tx
from webapp.infra.errors import Conflict


def move(tx: Tx, member_ids: Collection[int], status: MemberStatus) -> None:
    """Give up to a chunk of members a new status."""
    if not member_ids:
        return
    values: dict[str, object] = {"status": status, "ended_at": None}
    if status is MemberStatus.JOINED:
        own_name = select(people.c.name).where(people.c.id == members.c.person_id).scalar_subquery()
        values |= {"joined_at": tx.now, "name": case((members.c.name == "", own_name), else_=members.c.name)}
    elif status not in ACTIVE:
        # A role ends with the membership, so that coming back restores no power by accident.
        values |= {"ended_at": tx.now, "role": Role.SUBSCRIBER}
    tx.run(update(members).where(members.c.id.in_(member_ids)).values(values))


def move_one(tx: Tx, member: Member, status: MemberStatus) -> None:
    move(tx, [member.id], status)
    tx.refresh(member)


@contextmanager
def changing(tx: Tx, workspace: Workspace) -> Iterator[None]:
    """Wraps every change to a workspace's members: one at a time, and refused if it takes the last admin away."""
    tx.lock(workspace)
    had_admin = _has_admin(tx, workspace)
    yield
    if had_admin and not _has_admin(tx, workspace):
        raise Conflict("last_admin", f"{workspace.name} needs an admin. Make another joined member an admin first.")


def _has_admin(tx: Tx, workspace: Workspace) -> bool:
    admins = select(members.c.id).filter_by(workspace_id=workspace.id, role=Role.ADMIN, status=MemberStatus.JOINED)
    return tx.run(admins.limit(1)).first() is not None
