"""Checks an exported file and says what it holds. Needs no database and no settings."""

from collections import Counter
from pathlib import Path

from tidings.text import one_line
from webapp.compliance import signing
from webapp.infra.errors import Invalid


def report(file: str, key_or_file: str) -> str:
    key = key_or_file.strip()
    if not signing.PUBLIC_KEY.fullmatch(key):
        problem = "The public key is neither 64 hexadecimal digits nor a file that can be read"
        key = _read(key_or_file, problem).decode("utf-8-sig", "replace").strip()
    document = signing.verify(_read(file, f"Cannot read {file}"), key)
    notice = document["notice"]
    counts = Counter((record["version"], record["status"]) for record in document["records"])
    narrowed = ", ".join(f"{name}={value}" for name, value in document["filter"].items() if value)
    lines = [
        "Verified: this file was signed with that key, and no value in it has changed.",
        f"Notice {notice['id']} of {document['workspace']['name']}, as of {document['as_of']}.",
        f"Filtered, so people may be left out: {narrowed}." if narrowed else "Not filtered.",
    ]
    for version in range(1, notice["version"] + 1):
        figures = (f"{count:,} {status}" for (of, status), count in sorted(counts.items()) if of == version)
        lines.append(f"Version {version}: {', '.join(figures) or 'no records'}.")
    return "\n".join(map(one_line, lines))


def _read(path: str, problem: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Invalid("unreadable_file", f"{problem}: {error.strerror}.") from None
