"""A channel for tests."""

from typing import Any

from tidings.channels.base import Notification, label


class RecordingChannel:
    """Sends nothing, and keeps each notification in `sent`."""

    sender = "recording"
    needs_recipient = False

    def __init__(self) -> None:
        self.sent: list[Notification] = []

    def recipient(self, to: str) -> str:
        return label(to)

    def send(self, notification: Notification) -> dict[str, Any]:
        self.sent.append(notification)
        return {"recorded": True}
