"""From a file's bytes to people and problems. Nothing here touches the database."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tidings.text import one_line
from webapp.audience import addresses, groups
from webapp.audience.members import Entry
from webapp.imports import columns, delimited, headings, workbook
from webapp.imports.columns import Layout
from webapp.imports.limits import MAX_BYTES, MAX_ROWS, too_many_rows
from webapp.imports.table import Line, Table
from webapp.infra.decoding import decode
from webapp.infra.errors import Invalid, TooLarge
from webapp.infra.inputs import email_address
from webapp.infra.right_of_way import giving_way

ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "utf_16_le": "UTF-16 LE, unmarked",
    "cp1252": "Western (Windows-1252)",
    "mac_roman": "Western (Mac)",
    "cp850": "Western (DOS)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp1257": "Baltic (Windows-1257)",
    "cp932": "Japanese (Shift JIS)",
    "gb18030": "Chinese (GB 18030)",
    "big5": "Chinese (Big5)",
    "cp949": "Korean (Windows-949)",
}
_DIRECTORY_GROUP = re.compile(r"(?:^|[;|\n])\s*CN=((?:\\.|[^,;|\n])+)", re.IGNORECASE)


@dataclass(frozen=True)
class Choices:
    """What the person settled. An empty value is worked out from the file."""

    columns: dict[str, str] = field(default_factory=dict)
    encoding: str = ""
    sheet: str = ""


class Listed(NamedTuple):
    """None leaves the member's own value as it is."""

    line: int
    email: str
    name: str | None
    groups: list[str] | None


class Problem(NamedTuple):
    line: int
    code: str
    detail: str


@dataclass
class Reading:
    table: Table
    layout: Layout
    people: list[Listed] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # The line of each skipped row, by the `likeness` of its cells, so that a sync can spare whoever was meant.
    skipped: dict[str, int] = field(default_factory=dict)


def likeness(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def open_file(content: bytes, choices: Choices) -> Reading:
    """The rows and the header. `find_people` does the rest."""
    if len(content) > MAX_BYTES:
        raise TooLarge("too_large", f"This file is larger than {MAX_BYTES // 2**20} MB. Split it.", field="file")
    if choices.encoding and choices.encoding not in ENCODINGS:
        raise Invalid("unknown_encoding", f"The encodings are: {', '.join(ENCODINGS)}.", field="encoding")
    if content.startswith(workbook.SIGNATURES):
        table = workbook.read(content, choices.sheet)
    else:
        text, encoding = decode(content, choices.encoding)
        table = Table(delimited.read(text), encoding)
    if not table.lines:
        raise Invalid("empty_file", "This list is empty. Choose a file, or paste addresses.", field="file")
    layout = columns.outline(table.lines)
    if len(layout.body) > MAX_ROWS:
        raise too_many_rows()
    if len(table.sheets) > 1 and not choices.sheet:
        layout.notes.append(f"{len(table.sheets)} sheets hold addresses. Only “{table.sheet}” was read.")
    return Reading(table, layout)


def find_people(reading: Reading, choices: Choices) -> None:
    layout = reading.layout
    columns.assign(layout, choices.columns)
    rows = _Rows(layout)
    first_lines: dict[str, int] = {}
    for line in giving_way(layout.body):
        if layout.header and line.cells == layout.header.cells:
            continue
        try:
            person = rows.person(line)
        except Invalid as fault:
            reading.problems.append(Problem(line.number, fault.code, fault.message))
            reading.skipped.update((clue, line.number) for clue in map(likeness, rows.clues(line)) if clue)
            continue
        if first := first_lines.get(person.email):
            detail = f"{person.email} is already on line {first:,}, which counts."
            reading.problems.append(Problem(line.number, "duplicate", detail))
        else:
            first_lines[person.email] = line.number
            reading.people.append(person)


class _Rows:
    def __init__(self, layout: Layout) -> None:
        self._at = layout.mapping
        self._width = len(layout.header.cells) if layout.header else None
        column = self._at["groups"]
        is_department = column and headings.key(layout.headings[column - 1]) in headings.DEPARTMENT
        self._separator = re.compile(r"[;|\n]" if is_department else r"[,;|\n]")
        self._groups_in: dict[str, list[str]] = {}

    def person(self, line: Line) -> Listed:
        if self._width and any(line.cells[self._width :]):
            raise Invalid("extra_cells", "This row has more cells than the header. Quote cells that hold a separator.")
        shown_name, address = addresses.unwrap(line.cell(self._at["email"]))
        if not address:
            raise Invalid("missing_email", f"This row has no address: “{one_line(' '.join(line.cells))[:80]}”.")
        try:
            email = email_address(address)
        except ValueError as error:
            raise Invalid("invalid_email", str(error)) from None
        name = one_line(self._name(line) or shown_name)
        if len(name) > 100:  # Few names come near the limit, and asking is slow.
            _check("invalid_name", "The name", name=name)
        return Listed(line.number, email, name or None, self._groups(line) if self._at["groups"] else None)

    def clues(self, line: Line) -> list[str]:
        words = (word for cell in line.cells if "@" in cell for word in re.split(r"[\s,;<>:/]+", cell[:1000]))
        return [line.cell(self._at["email"]), self._name(line), *(word for word in words if "@" in word)]

    def _name(self, line: Line) -> str:
        if whole := line.cell(self._at["name"]):
            return whole
        given, surname = line.cell(self._at["given_name"]), line.cell(self._at["surname"])
        if surname.startswith(f"{given} ") or given.endswith(f" {surname}"):
            return max(given, surname, key=len)
        return f"{given} {surname}".strip()

    def _groups(self, line: Line) -> list[str]:
        cell = line.cell(self._at["groups"])
        if cell not in self._groups_in:
            typed = [name.replace("\\", "") for name in _DIRECTORY_GROUP.findall(cell)] or self._separator.split(cell)
            names: dict[str, str] = {}
            for name in filter(None, map(one_line, typed)):
                names.setdefault(groups.fold(name), name)
            _check("invalid_groups", "The groups", groups=list(names.values()))
            self._groups_in[cell] = list(names.values())
        return self._groups_in[cell]


def _check(code: str, subject: str, **values: object) -> None:
    """Holds a value to the same limits as a member added by hand."""
    try:
        Entry.parse({"email": "someone@example.com", **values})
    except Invalid as fault:
        raise Invalid(code, f"{subject}: {fault.message}") from None
