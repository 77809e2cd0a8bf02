"""Runs Alembic on a connection of ours."""

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from webapp.infra.paths import MIGRATIONS


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def upgrade(connection: Connection) -> None:
    command.upgrade(alembic_config(connection), "head")
