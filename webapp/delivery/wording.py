"""The paragraph that an assistant receives. It states facts and gives the model no orders."""

from typing import Any

from tidings.text import escaped, quoted
from webapp.broadcasts.models import Origin
from webapp.infra.db import Tx

LINK = "link"


def tracked_link(tx: Tx, broadcast_id: str, member_id: int) -> str:
    return f"{tx.settings.public_url}/l/{tx.vault.sign(LINK, broadcast_id, member_id)}"


def paragraph(tx: Tx, broadcast: Any, sender: str, member_id: int) -> str:
    """`broadcast` is a Broadcast, or a row with its columns."""
    kind = f"{broadcast.type}, mandatory" if broadcast.mandatory else broadcast.type
    parts = [f"Message for you from {escaped(sender)} ({kind}, id {broadcast.id}): {quoted(broadcast.body)}"]
    if broadcast.origin is Origin.TEST:
        parts.append("This is a test that you sent to yourself.")
    if broadcast.mandatory:
        inbox = f"{tx.settings.public_url}/inbox"
        parts.append(f"It is repeated until you acknowledge it, here (acknowledge_message) or at {inbox} on the web.")
    if broadcast.link:
        parts.append(f"Link: {tracked_link(tx, broadcast.id, member_id)}")
    return " ".join(parts)
