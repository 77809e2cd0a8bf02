"""What a list would change in a workspace."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Row, select

from webapp.accounts.access import Actor
from webapp.accounts.models import ACTIVE, MemberStatus, Role, members
from webapp.audience import groups
from webapp.audience.members import joining_at_once
from webapp.audience.models import groups as group_table
from webapp.audience.models import placements
from webapp.imports.models import Finding
from webapp.imports.reading import Listed, Reading, likeness
from webapp.infra.db import Tx
from webapp.infra.errors import Invalid
from webapp.infra.right_of_way import giving_way

MemberRow = Row[*tuple[Any, ...]]
Findings = dict[Finding, list[Any]]


class Outlook(NamedTuple):
    """One person in a preview. Those who are not in the list have no line."""

    line: int | None
    email: str
    name: str | None
    groups: list[str] | None
    remark: str


def compare(tx: Tx, actor: Actor, workspace_id: int, reading: Reading) -> Findings:
    query = select(*members.c["id", "email", "name", "role", "status"]).filter_by(workspace_id=workspace_id)
    unlisted = {row.email: row for row in tx.run(query.order_by(members.c.email)).yield_per(2000)}
    admins = [row for row in unlisted.values() if row.role == Role.ADMIN and row.status == MemberStatus.JOINED]
    joins_at_once = joining_at_once(tx, actor, workspace_id)
    placed = _placements(tx, workspace_id, reading.people)
    fold = cache(groups.fold)
    found: Findings = {finding: [] for finding in Finding}
    found[Finding.PROBLEMS] = reading.problems
    for person in giving_way(reading.people):
        member = unlisted.pop(person.email, None)
        joins = joins_at_once(person.email)
        if member is None or member.status == MemberStatus.DEACTIVATED:
            finding, remark = Finding.NEW, "Joins at once" if joins else "Invited"
            remark += "; was deactivated" if member else ""
        elif member.status == MemberStatus.LEFT:
            finding, remark = Finding.LEFT, "Only they can undo that"
        else:
            changes = ["Joins"] if joins and member.status == MemberStatus.INVITED else []
            if person.name not in (None, member.name):
                changes.append(f"Name was “{member.name}”" if member.name else "Had no name")
            before = placed.get(member.id, [])
            if person.groups is not None and set(map(fold, person.groups)) != set(map(fold, before)):
                changes.append(f"Groups were {', '.join(before)}" if before else "Was in no group")
            finding, remark = Finding.CHANGED if changes else Finding.UNCHANGED, "; ".join(changes)
        found[finding].append(Outlook(*person, remark))
    absent = [row for row in unlisted.values() if row.status in ACTIVE]
    reasons = _reasons_to_stay(actor, absent, admins, reading.skipped)
    for row in absent:
        remark = reasons.get(row.id) or ("" if row.role == Role.SUBSCRIBER else f"Loses the role {row.role}")
        finding = Finding.SPARED if row.id in reasons else Finding.MISSING
        found[finding].append(Outlook(None, row.email, row.name, placed.get(row.id), remark))
    return found


def _reasons_to_stay(
    actor: Actor, absent: Sequence[MemberRow], admins: Sequence[MemberRow], skipped: dict[str, int]
) -> dict[int, str]:
    reasons = {}
    for row in absent:
        if row.email == actor.email:
            reasons[row.id] = "Runs this import"
        elif skipped and (line := skipped.get(likeness(row.email)) or skipped.get(likeness(row.name))):
            reasons[row.id] = f"Seems to be on line {line:,}, which has a problem"
    going = {row.id for row in absent} - reasons.keys()
    if admins and going.issuperset(row.id for row in admins):
        reasons[min(row.id for row in admins)] = "The last admin"
    return reasons


def _placements(tx: Tx, workspace_id: int, people: Sequence[Listed]) -> dict[int, list[str]]:
    """Each member's groups. Refuses a list that would make too many."""
    known = tx.run(select(group_table).filter_by(workspace_id=workspace_id)).all()
    wanted = map(groups.fold, {name for person in people for name in person.groups or ()})
    if (count := len({row.folded_name for row in known}.union(wanted))) > groups.MAX_GROUPS:
        problem = f"This would make {count:,} groups; the limit is {groups.MAX_GROUPS:,}. Choose another column."
        raise Invalid("too_many_groups", problem, field="groups_column")
    query = select(placements.c.member_id, group_table.c.name).join(group_table).filter_by(workspace_id=workspace_id)
    placed = defaultdict(list)
    for member_id, name in tx.run(query.order_by(group_table.c.folded_name)).yield_per(2000):
        placed[member_id].append(name)
    return placed
