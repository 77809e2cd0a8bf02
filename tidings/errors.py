"""The errors that the library raises."""


class SendError(Exception):
    """Something could not be sent. `retryable` says whether a later attempt may succeed."""

    def __init__(self, message: str, *, retryable: bool) -> None:
        super().__init__(message)
        self.retryable = retryable


class Unconfirmed(SendError):
    """The connection ended before the other side said whether it had taken the notification."""


class NotificationError(Exception):
    """A route or a send was refused. `code` is stable; `retry_after` is in seconds."""

    def __init__(self, code: str, message: str, *, retry_after: float | None = None, field: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.retry_after = retry_after
        self.field = field
