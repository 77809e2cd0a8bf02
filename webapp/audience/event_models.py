from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, Index
from sqlmodel import Field, SQLModel

from webapp.infra.tables import serial, table_of


class EventType(StrEnum):
    SUBSCRIBED = "subscribed"
    LEFT = "left"
    REPLIED = "replied"
    ACKNOWLEDGED = "acknowledged"


class Webhook(SQLModel, table=True):
    """An endpoint that is told of a workspace's events."""

    id: str = Field(primary_key=True)
    workspace_id: int = Field(foreign_key="workspace.id", index=True)
    description: str
    host: str
    sealed: str  # Its address, which may hold a token, and its secret.
    events: list[str] = Field(sa_type=JSON)
    created_at: datetime
    turn: str | None = None  # Names the one job that is posting to it, or waiting to try again.
    last_attempt_at: datetime | None = None
    last_event: str | None = None
    last_error: str | None = None


class WaitingEvent(SQLModel, table=True):
    """An event that an endpoint has yet to take."""

    __tablename__ = "waiting_event"
    __table_args__ = (Index(None, "webhook_id", "id"),)

    id: int = serial(big=True)
    webhook_id: str = Field(foreign_key="webhook.id", ondelete="CASCADE")
    body: dict[str, Any] = Field(sa_type=JSON)
    created_at: datetime


class Turnover(SQLModel, table=True):
    """How many joined and left in a quarter of an hour, which divides the days of every time zone."""

    workspace_id: int = Field(foreign_key="workspace.id", primary_key=True)
    start: datetime = Field(primary_key=True)
    arrivals: int
    departures: int


webhooks = table_of(Webhook)
waiting_events = table_of(WaitingEvent)
turnover = table_of(Turnover)
