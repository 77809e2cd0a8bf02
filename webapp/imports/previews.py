"""Looking at a list before importing it. Files are read outside any transaction."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import select

from tidings.text import one_line
from webapp.accounts.access import Actor, Can, require, workspace_for
from webapp.imports import comparison, parts, reading
from webapp.imports.comparison import Findings, Outlook
from webapp.imports.models import Finding, Import, State, imports
from webapp.imports.reading import Choices, Problem, Reading
from webapp.infra.db import Database, Tx
from webapp.infra.errors import Conflict, Invalid, NotFound
from webapp.infra.paging import PAGE_SIZE, Page, existing_page

LIFE = timedelta(hours=6)
PROBLEMS_KEPT = 100


@dataclass
class Preview:
    """`fault` is a refusal that another choice of column or encoding may mend."""

    workspace_id: int
    findings: Findings
    reading: Reading | None = None
    fault: Invalid | None = None

    def summary(self) -> dict[str, Any]:
        problems = self.findings[Finding.PROBLEMS]
        about: dict[str, Any] = {
            "counts": {finding: len(found) for finding, found in self.findings.items()},
            "problems": [problem._asdict() for problem in problems[:PROBLEMS_KEPT]],
            "skipped": sum(problem.code != "duplicate" for problem in problems),
            "fault": self.fault.message if self.fault else None,
        }
        if self.reading is None:
            return about | {"total": 0, "columns": [], "notes": [], "encoding": None, "sheet": None, "sheets": []}
        table, layout = self.reading.table, self.reading.layout
        return about | {
            "total": len(self.reading.people),
            "columns": [
                {"number": n, "heading": layout.headings[n - 1], "example": layout.examples[n - 1]}
                for n in layout.numbers
            ],
            "mapping": layout.mapping,
            "notes": layout.notes,
            "encoding": table.encoding,
            "sheet": table.sheet,
            "sheets": table.sheets,
        }


def look(db: Database, actor: Actor, slug: str, content: bytes, choices: Choices, *, lenient: bool = False) -> Preview:
    """Stores nothing. If `lenient`, a fault that can be mended is part of the preview."""
    with db.read() as tx:
        preview = Preview(workspace_for(tx, actor, Can.MANAGE, slug).id, {finding: [] for finding in Finding})
    try:
        preview.reading = reading.open_file(content, choices)
        reading.find_people(preview.reading, choices)
        with db.read() as tx:
            preview.findings = comparison.compare(tx, actor, preview.workspace_id, preview.reading)
    except Invalid as fault:
        if not lenient or fault.field == "file":
            raise
        preview.fault = fault
    return preview


def keep(db: Database, actor: Actor, preview: Preview, filename: str, content: bytes = b"") -> Import:
    """A kept preview never changes. Its id is given out only once all its parts are stored."""
    summary = preview.summary()
    with db.write() as tx:
        record = Import(
            workspace_id=preview.workspace_id,
            actor_email=actor.email,
            key_id=actor.key_id,
            filename=one_line(filename)[:200],
            summary=summary,
            created_at=tx.now,
            keep_until=tx.now,
        )
        parts.keep_for(tx, tx.insert(record), LIFE)
    parts.store(db, record.id, content, preview.findings)
    return record


def upload(db: Database, actor: Actor, slug: str, filename: str, content: bytes, choices: Choices) -> Import:
    """Replaces the person's earlier preview in this workspace, so that uploads do not pile up."""
    record = keep(db, actor, look(db, actor, slug, content, choices, lenient=True), filename, content)
    with db.write() as tx:
        mine = {"workspace_id": record.workspace_id, "actor_email": actor.email, "state": State.PREVIEW}
        earlier = select(Import).filter_by(**mine).where(imports.c.id != record.id, imports.c.key_id.is_(None))
        for replaced in tx.scalars(earlier.with_for_update()).all():
            _drop(tx, replaced)
    return record


def read_again(db: Database, actor: Actor, slug: str, import_id: str, choices: Choices) -> Import:
    with db.read() as tx:
        record = open_preview(tx, actor, import_id, slug)
        content = parts.file(tx, record.id)
    if choices.sheet != (record.summary["sheet"] or ""):
        choices = Choices(sheet=choices.sheet)  # Another sheet has other columns.
    return upload(db, actor, slug, record.filename, content, choices)


def get(tx: Tx, actor: Actor, import_id: str, slug: str | None = None) -> Import:
    """A preview is its maker's alone, because whom it spares and who joins at once depend on them."""
    record = tx.get(Import, one_line(import_id))
    workspace = require(tx, actor, Can.MANAGE, record.workspace_id if record else None, "import")
    if record is None or record.state is State.DISCARDED or (slug and slug.lower() != workspace.slug):
        raise NotFound("import")
    if record.state is State.PREVIEW and (record.actor_email != actor.email or record.keep_until <= tx.now):
        raise NotFound("import")
    return record


def open_preview(tx: Tx, actor: Actor, import_id: str, slug: str | None = None) -> Import:
    record = get(tx, actor, import_id, slug)
    if record.state is not State.PREVIEW:
        raise Conflict("already_started", "This import has already been started.")
    return record


def discard(tx: Tx, actor: Actor, import_id: str, slug: str | None = None) -> None:
    tx.lock(get(tx, actor, import_id, slug))
    _drop(tx, open_preview(tx, actor, import_id))


def _drop(tx: Tx, record: Import) -> None:
    record.state = State.DISCARDED
    parts.keep_for(tx, record, timedelta())


def page(tx: Tx, record: Import, finding: Finding, number: int) -> Page[Outlook | Problem]:
    total = record.summary["counts"][finding]
    number = existing_page(number, total, PAGE_SIZE)
    part, start = divmod((number - 1) * PAGE_SIZE, parts.ROWS)
    rows = parts.rows(tx, record.id, finding, part)[start : start + PAGE_SIZE]
    shape = Problem if finding is Finding.PROBLEMS else Outlook
    return Page([shape(*row) for row in rows], number, PAGE_SIZE, total)
