from datetime import datetime
from enum import StrEnum

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from webapp.infra.tables import choice, serial, table_of


class Reason(StrEnum):
    SPAM = "spam"
    DECEPTIVE = "deceptive"
    MANIPULATIVE = "manipulative"
    ABUSIVE = "abusive"
    OTHER = "other"


class ReportState(StrEnum):
    OPEN = "open"
    DISMISSED = "dismissed"
    UPHELD = "upheld"  # The workspace was suspended.


class Report(SQLModel, table=True):
    """What someone told the operator about a sender, who never sees it."""

    __table_args__ = (Index(None, "state", "workspace_id"),)

    id: int = serial()
    workspace_id: int = Field(foreign_key="workspace.id")
    person_id: int | None = Field(foreign_key="person.id", ondelete="SET NULL", index=True)
    reason: Reason = choice(Reason)
    text: str
    # The message in the words that the person got, which its sender may since have corrected.
    message_id: str | None = Field(default=None, foreign_key="broadcast.id")
    message_body: str | None = None
    message_link: str | None = None
    state: ReportState = choice(ReportState, default=ReportState.OPEN)
    created_at: datetime
    closed_at: datetime | None = None


reports = table_of(Report)
