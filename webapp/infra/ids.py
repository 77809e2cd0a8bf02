"""Row ids, which are strings outside and integers in the database."""

from webapp.infra.errors import NotFound


def row_id(typed: str, thing: str) -> int:
    if not typed.isdecimal() or len(typed) > 9:
        raise NotFound(thing)
    return int(typed)
