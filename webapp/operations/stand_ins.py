"""The nameless person who takes a deleted account's place in senders' figures."""

from webapp.accounts.models import Person, people
from webapp.accounts.people import person_for
from webapp.infra.db import Tx
from webapp.infra.tokens import new_id

_DOMAIN = "@deleted.invalid"  # Reserved, so no mail reaches it and nobody signs in with it.
IS_STAND_IN = people.c.email.endswith(_DOMAIN)


def new(tx: Tx) -> Person:
    stand_in = person_for(tx, new_id() + _DOMAIN)
    stand_in.name = "Deleted account"
    return stand_in
