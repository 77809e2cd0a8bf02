"""Rules 2 to 7 and 10, held against a model that shares no code with the product."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from tests.support.calls import another_key, freeze, ids_in
from tidings.broadcast_type import BroadcastType
from webapp.accounts import keys
from webapp.audience import preferences
from webapp.broadcasts import publishing
from webapp.delivery import fan_out, inbox
from webapp.delivery.models import Method
from webapp.delivery.showing import Carrier, deliver
from webapp.infra.errors import Conflict

DAY = 24 * 60  # The model counts in minutes.
SENDERS = ("acme", "globex")
TYPES = ("announcement", "content", "compliance")
drafts = st.tuples(st.sampled_from(SENDERS), st.sampled_from(TYPES), st.sampled_from([30, 2 * DAY, 9 * DAY]))


@dataclass
class Sent:
    id: str
    sender: str
    type: str
    expires: float
    shown: list = field(default_factory=list)
    did: set = field(default_factory=set)

    @property
    def mandatory(self):
        return self.type == "compliance"


class Model:
    def __init__(self, cap):
        self.cap, self.now, self.snoozed_until, self.mutes, self.sent = cap, 0, 0, set(), []

    def shown_within(self, message, minutes):
        return any(self.now - at < minutes for at in message.shown)

    def is_waiting(self, message):
        if self.now >= message.expires or "acknowledge" in message.did or self.shown_within(message, 15):
            return False
        muted = self.mutes & {"all", message.sender, message.type}
        return message.mandatory or not (muted or message.did or len(message.shown) >= 3)

    def rank(self, message):
        tier = 0 if message.mandatory and not self.shown_within(message, DAY) else 2 if message.shown else 1
        return tier, max(message.shown, default=-1), message.expires

    def call(self):
        chosen = []
        for message in sorted(filter(self.is_waiting, self.sent), key=self.rank):
            full = sum(self.shown_within(other, DAY) for other in self.sent) >= self.cap
            blocked = full and not self.shown_within(message, DAY)
            if self.now < self.snoozed_until or len(chosen) == 2 or (blocked and message.mandatory):
                break
            if not blocked:
                message.shown.append(self.now)
                chosen.append(message.id)
        return chosen


def test_delivery_follows_the_model(start_site):
    site = freeze(start_site(org_daily_sends=1000))
    db, serial, call_sizes = site.db, count(), Counter()
    for slug in SENDERS:
        site.workspace(slug)

    class Machine(RuleBasedStateMachine):
        @initialize(cap=st.sampled_from([5, 3, 1]), first=st.lists(drafts, min_size=3, max_size=7))
        def join(self, cap, first):
            email = f"p{next(serial)}@example.com"
            apis = [site.member(slug, email) for slug in SENDERS] + [another_key(site, email, silent=True)]
            self.model = Model(cap)
            with db.write() as tx:
                self.keys = [keys.authenticate(tx, api.key) for api in apis]
                self.person, self.operator = self.keys[0], keys.authenticate(tx, site.operator.key)
                preferences.set_daily_cap(tx, self.person, cap)
            for draft in first:
                self.publish(draft)

        @rule(draft=drafts)
        def publish(self, draft):
            sender, kind, life = draft
            life += len(self.model.sent) / 1000  # No two expire together, so the order is fully decided.
            with db.write() as tx:
                new = publishing.NewBroadcast(type=kind, body="Hello", expires_at=tx.now + timedelta(minutes=life))
                sent = publishing.publish(tx, self.operator, sender, new).id
                fan_out.step(tx, {"broadcast_id": sent, "version": 1, "after": 0})
            self.model.sent.append(Sent(sent, sender, kind, self.model.now + life))

        @rule(which=st.lists(st.integers(0, 2), min_size=1, max_size=3))
        def call(self, which):
            results = deliver(db, [Carrier(self.keys[key], "Other", 7000) for key in which])
            assert list(map(ids_in, results)) == [[] if key == 2 else self.model.call() for key in which]
            call_sizes.update(map(len, results))

        @rule(waits=st.lists(st.sampled_from([15, 1, 14, 60, DAY - 15, DAY]), min_size=1, max_size=3))
        def wait_and_call(self, waits):
            for minutes in waits:
                site.clock.advance(minutes=minutes)
                self.model.now += minutes
                self.call([0])

        @rule(calls=st.integers(4, 8))
        def keep_working(self, calls):
            """Long enough for messages to run out of showings."""
            self.wait_and_call([15] * calls)

        @rule(what=st.sampled_from([*SENDERS, *TYPES, "all"]), muted=st.booleans())
        def mute(self, what, muted):
            with db.write() as tx:
                if what in SENDERS:
                    preferences.mute_sender(tx, self.person, what, muted)
                elif what in TYPES:
                    preferences.mute_type(tx, self.person, BroadcastType(what), muted)
                else:
                    preferences.mute_all(tx, self.person, muted)
            (self.model.mutes.add if muted else self.model.mutes.discard)(what)
            self.call([1])

        @rule(hours=st.sampled_from([0, 1, 24]))
        def snooze(self, hours):
            with db.write() as tx:
                preferences.snooze(tx, self.person, hours)
            self.model.snoozed_until = self.model.now + hours * 60

        @precondition(lambda self: self.model.sent)
        @rule(index=st.integers(0, 20), action=st.sampled_from(["dismiss", "restore", "acknowledge", "reply"]))
        def act(self, index, action):
            message = self.model.sent[index % len(self.model.sent)]
            extra = {"acknowledge": [Method.ASSISTANT], "reply": [inbox.ReplyText(text="Hi")]}.get(action, [])
            with db.write() as tx:
                if action == "dismiss" and message.mandatory:
                    with pytest.raises(Conflict):
                        inbox.dismiss(tx, self.person, message.id, "Other")
                    return
                getattr(inbox, action)(tx, self.person, message.id, *extra, "Other")
            message.did = message.did - {"dismiss"} if action == "restore" else message.did | {action}
            self.call([0])

    quick = settings(
        max_examples=20, stateful_step_count=30, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(seed(1)(Machine), settings=quick)
    assert set(call_sizes) == {0, 1, 2}
