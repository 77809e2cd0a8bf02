"""The job that posts an endpoint's waiting events, oldest first.

One job at a time has an endpoint's turn, and keeps it through the runner's retries. So an endpoint that is down costs
one attempt now and then, however many events are waiting.
"""

import json
import threading
import time
from datetime import timedelta
from typing import Any

from sqlalchemy import delete, select, update

from tidings.channels.webhook import post_signed
from tidings.errors import SendError
from webapp.audience import events
from webapp.audience.event_models import Webhook, waiting_events, webhooks
from webapp.infra.db import Database, Tx
from webapp.infra.errors import Unavailable
from webapp.infra.outbound import guard_for
from webapp.jobs.queue import Payload, enqueue
from webapp.jobs.runner import TASK_THREADS, TURN_SECONDS

BATCH = 100
KEPT_FOR = timedelta(days=3)
_CROWDED_WAIT = timedelta(seconds=2)
# However many endpoints are slow, a thread is left for mail and figures.
_THREADS = threading.BoundedSemaphore(TASK_THREADS - 1)


def post_waiting(db: Database, payload: Payload) -> None:
    if not _THREADS.acquire(blocking=False):
        with db.write() as tx:
            if _take_turn(tx, payload):
                enqueue(tx, events.POST, payload, at=tx.now + _CROWDED_WAIT)
        return
    try:
        _post_some(db, payload)
    finally:
        _THREADS.release()


def gave_up(tx: Tx, payload: Payload, _reason: str) -> None:
    """Drops the event that could not be posted, and any that are stale. The next gets as many attempts."""
    if webhook := _take_turn(tx, payload):
        mine = waiting_events.c.webhook_id == webhook.id
        oldest = select(waiting_events.c.id).where(mine).order_by(waiting_events.c.id).limit(1)
        is_over = (waiting_events.c.id == tx.run(oldest).scalar()) | (waiting_events.c.created_at < tx.now - KEPT_FOR)
        tx.run(delete(waiting_events).where(mine, is_over))
        _end_turn(tx, webhook.id)


def attempt(db: Database, webhook: Webhook, body: dict[str, Any]) -> SendError | None:
    try:
        target = json.loads(db.vault.decrypt(webhook.sealed))
        post_signed(guard_for(db.settings), target["url"], target["secret"], body["id"], body)
    except Unavailable as error:
        return SendError(error.message, retryable=True)
    except SendError as error:
        return error
    return None


def note_outcome(tx: Tx, webhook_id: str, body: dict[str, Any], error: SendError | None) -> None:
    outcome = {"last_attempt_at": tx.now, "last_event": body["type"], "last_error": str(error)[:500] if error else None}
    tx.run(update(webhooks).filter_by(id=webhook_id).values(outcome))


def _post_some(db: Database, payload: Payload) -> None:
    with db.write() as tx:
        if (webhook := _take_turn(tx, payload)) is None:
            return
        waiting = select(waiting_events).filter_by(webhook_id=webhook.id).order_by(waiting_events.c.id)
        batch = tx.run(waiting.limit(BATCH)).all()
    turn_ends = time.monotonic() + TURN_SECONDS
    for event in batch:
        error = attempt(db, webhook, event.body)
        with db.write() as tx:
            note_outcome(tx, webhook.id, event.body, error)
            is_settled = error is None or not error.retryable
            if is_settled and not tx.run(delete(waiting_events).filter_by(id=event.id, webhook_id=webhook.id)).rowcount:
                break  # The endpoint has been deleted.
        if error and error.retryable:
            raise error
        if time.monotonic() > turn_ends:
            break
    with db.write() as tx:
        _end_turn(tx, webhook.id)


def _take_turn(tx: Tx, payload: Payload) -> Webhook | None:
    """None if the endpoint is gone, or if another job has the turn: that one will come to our events too."""
    webhook = tx.get(Webhook, payload["webhook_id"], with_for_update={"key_share": True})
    if webhook is None or webhook.turn not in (None, payload["turn"]):
        return None
    webhook.turn = payload["turn"]
    return webhook


def _end_turn(tx: Tx, webhook_id: str) -> None:
    tx.run(update(webhooks).filter_by(id=webhook_id).values(turn=None))
    if tx.run(select(waiting_events.c.id).filter_by(webhook_id=webhook_id).limit(1)).first():
        events.post_soon(tx, webhook_id)
