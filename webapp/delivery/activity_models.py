from sqlmodel import Field, SQLModel

from webapp.infra.tables import table_of


class LastReach(SQLModel, table=True):
    """The latest day on which one of a workspace's own messages reached a member."""

    __tablename__ = "last_reach"

    member_id: int = Field(foreign_key="member.id", ondelete="CASCADE", primary_key=True)
    workspace_id: int = Field(foreign_key="workspace.id", index=True)
    day: int  # Since 1970, in UTC.


last_reaches = table_of(LastReach)
