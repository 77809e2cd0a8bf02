"""The Tidings library: what works without a database or a dashboard."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tidings.attempt import SendResult
    from tidings.auth import Allow, ApiKeyAuth, BearerAuth, Deny
    from tidings.catalog import Catalog
    from tidings.channels import AppriseChannel, Channel, EmailChannel, Notification, RecordingChannel, WebhookChannel
    from tidings.errors import NotificationError, SendError
    from tidings.middleware import add_inbox
    from tidings.notifier import Notifier, SendEvent
    from tidings.outbound import OutboundGuard
    from tidings.rate_limit import RateLimit
    from tidings.server import NotificationServer
    from tidings.templates import Rendered

__all__ = [
    "Allow",
    "ApiKeyAuth",
    "AppriseChannel",
    "BearerAuth",
    "Catalog",
    "Channel",
    "Deny",
    "EmailChannel",
    "Notification",
    "NotificationError",
    "NotificationServer",
    "Notifier",
    "OutboundGuard",
    "RateLimit",
    "RecordingChannel",
    "Rendered",
    "SendError",
    "SendEvent",
    "SendResult",
    "WebhookChannel",
    "add_inbox",
]

# Loaded on first use, so that importing a small module does not bring in the MCP SDK.
_NAMES_BY_MODULE = {
    "attempt": ("SendResult",),
    "auth": ("Allow", "ApiKeyAuth", "BearerAuth", "Deny"),
    "catalog": ("Catalog",),
    "channels": ("AppriseChannel", "Channel", "EmailChannel", "Notification", "RecordingChannel", "WebhookChannel"),
    "errors": ("NotificationError", "SendError"),
    "middleware": ("add_inbox",),
    "notifier": ("Notifier", "SendEvent"),
    "outbound": ("OutboundGuard",),
    "rate_limit": ("RateLimit",),
    "server": ("NotificationServer",),
    "templates": ("Rendered",),
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
