"""Cuts an article into passages for search, and into pages for a tool's answer."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt

from tidings.results import text_size
from tidings.text import one_line

PASSAGE_BYTES = 1000
_LONGEST_HEADING = 120
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---$", re.DOTALL | re.MULTILINE)
_blocks = MarkdownIt("commonmark", {"html": False}).disable("inline")


def headings(body: str) -> list[tuple[str, int, int]]:
    """Each heading's text, its first line and the line after it. A # in a code block is no heading."""
    # Read as Markdown, the last line of YAML front matter would be an underlined heading.
    body = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), body)
    return [
        (one_line(content.content), opening.map[0], opening.map[1])
        for opening, content in pairwise(_blocks.parse(body))
        if opening.type == "heading_open" and opening.level == 0 and opening.map
    ]


def passages_of(body: str) -> list[tuple[str, str]]:
    """Pairs of heading and text. A heading with nothing under it is its own text, so that it can be found."""
    lines = body.split("\n")
    found = []
    sections = [("", 0, 0), *headings(body), ("", len(lines), len(lines))]
    for (heading, _, start), (_, end, _) in pairwise(sections):
        text = "\n".join(lines[start:end]).strip() or heading
        found += [(heading[:_LONGEST_HEADING], piece.strip()) for piece in cut(text, PASSAGE_BYTES) if piece.strip()]
    return found or [("", body[:_LONGEST_HEADING])]


def cut(text: str, limit: int) -> Iterator[str]:
    """Pieces of at most `limit` bytes in a result, ending at the best break near that. Joined, they are the text."""
    start = 0
    while start < len(text):
        piece = text[start : start + limit]
        while (size := text_size(piece)) > limit:
            piece = piece[: len(piece) * limit // size]
        if start + len(piece) < len(text):
            ends = (at + len(mark) for mark in _BREAKS if (at := piece.rfind(mark, len(piece) // 3)) >= 0)
            piece = piece[: next(ends, len(piece))]
        yield piece
        start += len(piece)
