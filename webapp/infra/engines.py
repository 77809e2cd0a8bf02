"""Connections to SQLite and PostgreSQL, set up so that a confirmed write survives a crash."""

import sqlite3

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from webapp.infra.errors import SetupError
from webapp.infra.settings import Settings

SQLITE_FILE = "tidings.db"
WRITE_WAIT_SECONDS = 15.0


def database_url(settings: Settings) -> URL:
    if not settings.database_url:
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        return URL.create("sqlite", database=str(settings.data_dir.resolve() / SQLITE_FILE))
    unusable = SetupError("DATABASE_URL must look like postgres://user:password@host/name or sqlite:///path.")
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        raise unusable from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise unusable


def connect(url: URL) -> Engine:
    """The driver begins no transaction by itself: `Database.write` does, so a read costs no round trips for one."""
    common = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True, "pool_use_lifo": True}
    if url.get_backend_name() == "postgresql":
        return create_engine(url, pool_size=8, max_overflow=56, connect_args={"connect_timeout": 5}, **common)
    engine = create_engine(url, pool_size=8, max_overflow=-1, connect_args={"timeout": WRITE_WAIT_SECONDS}, **common)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
