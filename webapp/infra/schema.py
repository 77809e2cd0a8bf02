"""Brings a database up to this version's schema, and refuses one from a newer version."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine

from webapp.infra.errors import SetupError
from webapp.infra.paths import MIGRATIONS

_ADVISORY_LOCK = 0x7469_6469


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def migrate(engine: Engine) -> None:
    """All pending migrations in one transaction, under a lock, so that processes can start together."""
    with engine.connect() as connection:
        config = alembic_config(connection)
        scripts = ScriptDirectory.from_config(config)
        current = MigrationContext.configure(connection).get_current_revision()
        if current == scripts.get_current_head():
            return
        if current is not None and current not in {script.revision for script in scripts.walk_revisions()}:
            raise SetupError(
                f"This database has schema {current}, from a newer Tidings; this version knows up to "
                f"{scripts.get_current_head()}. Upgrade Tidings, or restore a backup. Nothing was changed."
            )
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql(f"BEGIN; SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
        command.upgrade(config, "head")
        connection.exec_driver_sql("COMMIT")


def is_modelled(name: str | None, _kind: str, _parents: object) -> bool:
    """The search index differs between the databases, so only a migration describes it."""
    return "search" not in (name or "")
