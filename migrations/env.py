"""Runs on the connection that `webapp.infra.schema` passes in, inside its transaction."""

from alembic import context
from sqlmodel import SQLModel

from webapp.infra.schema import is_modelled

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=SQLModel.metadata,
    include_name=is_modelled,
    render_as_batch=True,
)
context.run_migrations()
