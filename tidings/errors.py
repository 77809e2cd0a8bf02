"""The errors that the library raises."""


class SendError(Exception):
    """Something could not be sent. `retryable` says whether a later attempt may succeed."""

    def __init__(self, message: str, *, retryable: bool) -> None:
        super().__init__(message)
        self.retryable = retryable
