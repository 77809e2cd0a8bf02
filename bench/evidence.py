"""Times the evidence exports at 16,000 and 160,000 people, and watches the server's memory. Linux, SQLite.

    python bench/evidence.py

Fails if ten times the people take over 12 times the server's CPU time, or if its memory grows with them.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import httpx2
from sqlalchemy import func, insert, literal, select, update

from webapp import worker
from webapp.accounts import keys
from webapp.accounts.access import Actor
from webapp.accounts.models import MemberStatus, Person, Role, Workspace, WorkspaceKind, members, people
from webapp.audience.models import Group, placements
from webapp.broadcasts import publishing, revisions
from webapp.compliance.models import notice_mails
from webapp.delivery.models import Method, acknowledgments, deliveries
from webapp.infra.installation import open_database
from webapp.infra.settings import Settings
from webapp.jobs.runner import Runner

SIZES = (16_000, 160_000)
FORMATS = ("csv", "json")
MOST_TIMES = 12
MOST_EXTRA_MB = 4


@dataclass
class Measured:
    seconds: float
    cpu_seconds: float
    growth_mb: float
    file_mb: float


def fill(tx, table, *conditions, **values):
    """INSERT ... SELECT. A value is a column expression or a constant."""
    chosen = [each if hasattr(each, "label") else literal(each, table.c[name].type) for name, each in values.items()]
    tx.run(insert(table).from_select(list(values), select(*chosen).where(*conditions)))


def seed(folder, size):
    """Everyone is in a group and was mailed, and two in three have acknowledged. Gives a key and the notice's id."""
    db = open_database(Settings(data_dir=folder))
    with db.write() as tx:
        key = keys.issue_operator_key(tx, "operator@example.com")
        org = tx.insert(Workspace(slug="acme", name="Acme", kind=WorkspaceKind.ORG, created_at=tx.now))
        new = publishing.NewBroadcast(type="compliance", body="Please read the new travel policy.")
        notice = publishing.publish(tx, Actor.signed_in(tx.find(Person)), org.slug, new)
    Runner(db, worker.KINDS).drain()
    with db.write() as tx:
        count = select(literal(1).label("n")).cte(recursive=True)
        n = count.union_all(select(count.c.n + 1).where(count.c.n < size)).c.n
        made = {"created_at": tx.now}
        fill(tx, people, email=func.printf("p%d@example.com", n), name=func.printf("Person %d", n), **made)
        who = {"person_id": people.c.id, "email": people.c.email, "name": people.c.name}
        standing = {"workspace_id": org.id, "role": Role.SUBSCRIBER, "status": MemberStatus.JOINED}
        fill(tx, members, ~people.c.is_operator, **who, **standing, **made)
        group = tx.insert(Group(workspace_id=org.id, name="Staff", folded_name="staff"))
        fill(tx, placements, member_id=members.c.id, group_id=group.id)
        which = {"broadcast_id": notice.id, "version": 1, "member_id": members.c.id}
        fill(tx, deliveries, **which, **made, due_at=notice.due_at)
        fill(tx, notice_mails, **which, occasion="first", queued_at=tx.now, sent_at=tx.now)
        how = {"revision_id": revisions.latest(tx, notice.id, 1).id, "method": Method.EMAIL, "at": tx.now}
        fill(tx, acknowledgments, members.c.id % 3 > 0, **which, **how)
        tx.run(update(deliveries).where(deliveries.c.member_id % 3 > 0).values(acknowledged_at=tx.now))
    db.engine.dispose()
    return key, notice.id


def usage(pid):
    """A process's CPU seconds and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def download(client, path, pid, size):
    client.get(path, params={"q": "p1@"}).raise_for_status()  # Warms up the server.
    (cpu, resident), started = usage(pid), time.perf_counter()
    peak, length, lines = resident, 0, 0
    with client.stream("GET", path) as reply:
        for chunk in reply.iter_bytes():
            peak, length, lines = max(peak, usage(pid)[1]), length + len(chunk), lines + chunk.count(b"\n")
    if not size < lines < size + 100:
        sys.exit(f"{path} has {lines:,} lines for {size:,} people.")
    return Measured(time.perf_counter() - started, usage(pid)[0] - cpu, peak - resident, length / 2**20)


def measure(size):
    with tempfile.TemporaryDirectory() as folder:
        key, notice_id = seed(Path(folder), size)
        command = [sys.executable, "-m", "webapp", "serve", "--port", "0", "--no-jobs"]
        with subprocess.Popen(command, env={"TIDINGS_DATA_DIR": folder}, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = f"{server.stdout.readline().split()[-1]}/api/v1/broadcasts/{notice_id}/"
                with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=120) as client:
                    return {kind: download(client, f"evidence.{kind}", server.pid, size) for kind in FORMATS}
            finally:
                server.terminate()


def main():
    results = [measure(size) for size in SIZES]
    missed = []
    for kind in FORMATS:
        small, large = (result[kind] for result in results)
        for size, run in zip(SIZES, (small, large), strict=True):
            print(
                f"{kind:4} {size:7,} people: {run.seconds:5.2f} s, server CPU {run.cpu_seconds:5.2f} s, "
                f"peak memory +{run.growth_mb:.1f} MB, file {run.file_mb:.1f} MB"
            )
        times = large.cpu_seconds / small.cpu_seconds
        print(f"{kind:4} grew {large.seconds / small.seconds:.1f} times by the clock and {times:.1f} times in CPU")
        if times > MOST_TIMES or large.growth_mb > small.growth_mb + MOST_EXTRA_MB:
            missed.append(kind)
    if missed:
        sys.exit(f"Over the limit: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
