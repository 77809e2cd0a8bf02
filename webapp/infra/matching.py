"""What a search box over a list means: every word is somewhere in the row."""

from typing import Any

from sqlalchemy import ColumnElement, or_

from tidings.text import one_line

_MOST_WORDS = 8
_MOST_CHARACTERS = 320


def words_of(search: str) -> list[str]:
    return one_line(search)[:_MOST_CHARACTERS].split()[:_MOST_WORDS]


def has_word(word: str, *columns: ColumnElement[Any]) -> ColumnElement[bool]:
    # SQLite ignores case for ASCII alone, so "émile" is also tried as "Émile".
    forms = [word] if word.isascii() else sorted({word, word.lower(), word.title()})
    return or_(*(column.icontains(form, autoescape=True) for column in columns for form in forms))


def has_words(search: str, *columns: ColumnElement[Any]) -> list[ColumnElement[bool]]:
    return [has_word(word, *columns) for word in words_of(search)]


def names_person(search: str, email: ColumnElement[Any], name: ColumnElement[Any]) -> list[ColumnElement[bool]]:
    """Addresses are stored in lower case, which spares folding each one."""
    return [email.contains(word.lower(), autoescape=True) | has_word(word, name) for word in words_of(search)]
