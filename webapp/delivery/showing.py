"""The delivery step: chooses the messages for tool calls, and commits each showing before it is returned."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import dropwhile

from sqlalchemy import Integer, bindparam, func, insert, select, update

from tidings.results import RESULT_BYTES, message_size
from webapp.accounts.access import Actor
from webapp.accounts.models import members, people
from webapp.audience.preferences import daily_cap
from webapp.broadcasts.models import broadcasts
from webapp.delivery import rules, tallies, wording
from webapp.delivery.models import deliveries, showings
from webapp.delivery.queries import ENGAGED, MESSAGES, MUTED, UNEXPIRED, UNSETTLED, Message, d
from webapp.infra.clock import DAY
from webapp.infra.db import Database, Tx
from webapp.infra.errors import Unavailable
from webapp.infra.prepared import Prepared

log = logging.getLogger(__name__)

_WAITING = Prepared(
    MESSAGES.add_columns(people.c.daily_cap)
    .join(people, people.c.id == members.c.person_id)
    .where(
        UNEXPIRED,
        UNSETTLED,
        broadcasts.c.mandatory | (~ENGAGED & d.auto_dismissed_at.is_(None)),
        ~MUTED,
        members.c.workspace_id == func.coalesce(bindparam("host_id", type_=Integer), members.c.workspace_id),
        people.c.snoozed_until.is_(None) | (people.c.snoozed_until <= bindparam("now")),
    )
)
_SHOWN_SINCE = Prepared(
    select(showings.c.broadcast_id)
    .where(showings.c.person_id == bindparam("person_id"), showings.c.shown_at > bindparam("since"))
    .distinct()
)
# In one order everywhere, so that two groups of calls cannot deadlock.
_LOCK_PEOPLE = (
    select(people.c.id).where(people.c.id.in_(bindparam("ids"))).order_by(people.c.id).with_for_update(key_share=True)
)
_NOW = bindparam("now", type_=d.last_shown_at.type)
_MARK_SHOWN = Prepared(
    update(deliveries)
    .where(d.broadcast_id == bindparam("b"), d.version == bindparam("v"), d.member_id == bindparam("m"))
    .values(
        showings=d.showings + 1,
        reached_at=func.coalesce(d.reached_at, _NOW),
        client=func.coalesce(d.client, bindparam("via")),
        first_shown_at=func.coalesce(d.first_shown_at, _NOW),
        last_shown_at=_NOW,
        auto_dismissed_at=bindparam("ends"),
    )
)
_ADD_SHOWING = Prepared(
    insert(showings).inline().values({c.name: bindparam(c.name) for c in showings.c if c.name != "id"})
)


@dataclass(frozen=True, slots=True)
class Carrier:
    """A tool result that is about to leave, and can take `room` bytes of messages."""

    actor: Actor
    client: str
    room: int


def deliver(db: Database, carriers: Sequence[Carrier], within_ms: float = math.inf) -> list[list[str]]:
    """The paragraphs for each carrier. All share one commit, and with nothing to show there is no write.

    Never raises: if delivery fails or is late, the answers go out alone and the messages stay pending.
    """
    try:
        return _deliver(db, carriers, min(within_ms, db.settings.delivery_deadline_ms))
    except Exception as error:
        log.warning("Answers went out without their messages: %s", error, exc_info=not isinstance(error, Unavailable))
        return [[] for _ in carriers]


def may_have_messages(tx: Tx, actor: Actor) -> bool:
    """Lets a caller whose answer comes from elsewhere skip `deliver`, and with it a second trip to a thread."""
    try:
        return bool(_choose(tx, Carrier(actor, "", RESULT_BYTES)))
    except Exception:
        return True  # The answer comes first. `deliver` will meet the same fault, and log it.


def _deliver(db: Database, carriers: Sequence[Carrier], within_ms: float) -> list[list[str]]:
    deadline = db.clock.monotonic() + within_ms / 1000
    paragraphs: list[list[str]] = [[] for _ in carriers]
    with db.read() as tx:
        # Once one is found there will be a write anyway, so those after it are looked at only under the lock.
        due = list(dropwhile(lambda index: not _choose(tx, carriers[index]), range(len(carriers))))
    if not due:
        return paragraphs
    with db.write(wait=deadline - db.clock.monotonic()) as tx:
        if not db.is_sqlite:
            tx.run(_LOCK_PEOPLE, {"ids": [carriers[index].actor.person_id for index in due]})
        shown = set()
        for index in due:
            # Chosen again under the lock: a parallel call may have taken the day's last place.
            for message, paragraph in _choose(tx, carriers[index]):
                _record(tx, carriers[index], message)
                paragraphs[index].append(paragraph)
                shown.add(message.id)
        tallies.recount_soon(tx, shown)
        if db.clock.monotonic() > deadline:
            raise Unavailable("delivery_late", "Delivery passed its deadline.")
    return paragraphs


def _choose(tx: Tx, carrier: Carrier) -> list[tuple[Message, str]]:
    if carrier.actor.silent or not carrier.room:
        return []
    person_id, settings = carrier.actor.person_id, tx.settings
    waiting = _WAITING.rows(tx, person_id=person_id, now=tx.now, host_id=carrier.actor.host_id)
    ordered = rules.in_order(waiting, tx.now, timedelta(seconds=settings.repeat_gap_seconds))
    if not ordered:
        return []
    budget = rules.Budget(
        messages=settings.max_per_call,
        bytes=carrier.room,
        daily_cap=daily_cap(ordered[0].daily_cap, settings.daily_cap),
        shown_today={row.broadcast_id for row in _SHOWN_SINCE.rows(tx, person_id=person_id, since=tx.now - DAY)},
    )
    worded: dict[str, str] = {}

    def size(message: Message) -> int:
        worded[message.id] = wording.paragraph(
            tx, message, message.sender, message.member_id, hosted=bool(carrier.actor.host_id)
        )
        return message_size(worded[message.id])

    return [(message, worded[message.id]) for message in rules.choose(((m, size(m)) for m in ordered), budget)]


def _record(tx: Tx, carrier: Carrier, message: Message) -> None:
    is_last = not message.mandatory and message.showings + 1 >= tx.settings.max_showings
    delivery = {"b": message.id, "v": message.version, "m": message.member_id}
    _MARK_SHOWN.write(tx, **delivery, now=tx.now, via=carrier.client, ends=tx.now if is_last else None)
    _ADD_SHOWING.write(
        tx,
        person_id=carrier.actor.person_id,
        broadcast_id=message.id,
        version=message.version,
        shown_at=tx.now,
        key_hash=carrier.actor.key_hash,
        client=carrier.client,
    )
