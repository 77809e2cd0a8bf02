"""The one guard for every address that a user supplies."""

from functools import cache

from tidings.outbound import OutboundGuard
from webapp.infra.settings import Settings


@cache
def guard_for(settings: Settings) -> OutboundGuard:
    return OutboundGuard(settings.allow_private_hosts)
