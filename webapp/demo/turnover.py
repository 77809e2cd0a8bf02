"""The sample expert's subscribers come, and a few go."""

import random

from webapp.accounts.access import Actor
from webapp.accounts.people import person_for
from webapp.audience import subscriptions
from webapp.demo.people import EXPERT, Extra
from webapp.demo.population import Regular, connect, named
from webapp.infra.db import Tx

LEAVING_DAYS_AGO = (25, 19, 12, 11, 8, 4, 3)


def arrive(tx: Tx, extras: list[Extra]) -> list[Regular]:
    """Each subscribes from the public page. Returns those who also connect an AI tool."""
    regulars = []
    for extra in extras:
        subscriber = named(tx, extra)
        subscriptions.subscribe(tx, subscriber, EXPERT)
        if extra.client:
            regulars.append(connect(tx, subscriber, extra, EXPERT))
    return regulars


def lose_one(tx: Tx, regulars: list[Regular], chance: random.Random) -> None:
    leaver = chance.choice([regular for regular in regulars if regular.workspace == EXPERT])
    subscriptions.leave(tx, Actor.signed_in(person_for(tx, leaver.actor.email)), EXPERT)
    regulars.remove(leaver)
