"""When each key was last used. Kept in memory and written in the background, so a tool call need not write."""

import threading
from datetime import datetime, timedelta

from sqlalchemy import bindparam, func, update

from webapp.accounts.models import keys
from webapp.infra.db import Database

RESOLUTION = timedelta(minutes=1)

_RECORD = (
    update(keys)
    .where(keys.c.id == bindparam("key_id"))
    .values(last_used_at=bindparam("at"), last_client=func.coalesce(bindparam("client"), keys.c.last_client))
)


class KeyUsage:
    def __init__(self) -> None:
        self._unwritten: dict[str, tuple[datetime, str | None]] = {}
        self._guard = threading.Lock()

    def note(self, key_id: str, stored: datetime | None, now: datetime, client: str | None) -> None:
        if stored is None or now - stored > RESOLUTION:
            with self._guard:
                self._unwritten[key_id] = (now, client)

    def flush(self, db: Database) -> None:
        with self._guard:
            uses, self._unwritten = self._unwritten, {}
        if uses:
            with db.write() as tx:
                tx.run(_RECORD, [{"key_id": k, "at": at, "client": client} for k, (at, client) in sorted(uses.items())])
