"""One person for each address."""

from collections.abc import Collection

from sqlalchemy import select

from webapp.accounts.models import Person, people
from webapp.infra.db import Tx


def ids_for(tx: Tx, emails: Collection[str]) -> dict[str, int]:
    """The person behind each normalised address, made where there is none."""
    if not emails:
        return {}
    # Sorted, so that two imports with people in common cannot deadlock.
    rows = [{"email": email, "created_at": tx.now} for email in sorted(emails)]
    tx.run(tx.upsert(people).on_conflict_do_nothing(), rows)
    return {row.email: row.id for row in tx.run(select(people.c.email, people.c.id).where(people.c.email.in_(emails)))}


def person_for(tx: Tx, email: str) -> Person:
    return tx.get_one(Person, ids_for(tx, [email])[email])


def has_operator(tx: Tx) -> bool:
    return tx.find(Person, is_operator=True) is not None
