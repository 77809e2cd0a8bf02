"""The one guard for every address that a user supplies."""

from functools import cache

from tidings.errors import NotificationError
from tidings.outbound import OutboundGuard
from webapp.infra.errors import Invalid
from webapp.infra.settings import Settings


@cache
def guard_for(settings: Settings) -> OutboundGuard:
    return OutboundGuard(settings.allow_private_hosts)


def check_url(settings: Settings, url: str) -> None:
    """For the moment an address is saved, from a field named `url`."""
    try:
        guard_for(settings).check_url(url)
    except NotificationError as error:
        raise Invalid(error.code, error.message, field="url") from None
