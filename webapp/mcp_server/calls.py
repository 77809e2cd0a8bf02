"""The path of every tool call: check the key, get the answer, deliver."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from mcp.types import CallToolResult
from pydantic import ValidationError
from sqlalchemy.exc import OperationalError

from tidings.inbox_tools import INBOX_TOOLS
from tidings.results import attach, room_in, text_result
from tidings.validation import naming
from webapp.accounts.access import Actor
from webapp.delivery.showing import Carrier, deliver
from webapp.infra.db import Database, Tx
from webapp.infra.errors import Invalid, Refusal
from webapp.mcp_server import route_tools
from webapp.mcp_server.caller import Caller
from webapp.mcp_server.tools import OWN_TOOLS, OwnTool, QuickTool

log = logging.getLogger(__name__)
_CARRY_NOTHING = {tool.name for tool in INBOX_TOOLS}


@dataclass(frozen=True, slots=True)
class Call:
    caller: Caller
    name: str
    arguments: dict[str, Any]


def answer_all(db: Database, calls: Sequence[Call]) -> list[CallToolResult | Refusal]:
    """A result for each call, or the refusal of its key."""
    with db.read() as tx:
        actors = [_check(tx, call) for call in calls]
        quick = [_answer_quickly(tx, actor, call) for actor, call in zip(actors, calls, strict=True)]
    outcomes: list[CallToolResult | Refusal] = []
    carriers: dict[int, tuple[Carrier, CallToolResult]] = {}
    for index, (call, actor) in enumerate(zip(calls, actors, strict=True)):
        if isinstance(actor, Refusal):
            outcomes.append(actor)
            continue
        outcomes.append(result := quick[index] or _result_of(partial(_answer, db, actor, call)))
        if call.name not in _CARRY_NOTHING:
            carriers[index] = Carrier(actor, call.caller.client, room_in(result)), result
    delivered = deliver(db, [carrier for carrier, _ in carriers.values()])
    for (index, (_, result)), messages in zip(carriers.items(), delivered, strict=True):
        outcomes[index] = attach(result, messages)
    return outcomes


def _check(tx: Tx, call: Call) -> Actor | Refusal:
    try:
        return call.caller.check(tx)
    except Refusal as refusal:
        return refusal


def _answer_quickly(tx: Tx, actor: Actor | Refusal, call: Call) -> CallToolResult | None:
    tool = OWN_TOOLS.get(call.name)
    if isinstance(actor, Refusal) or not isinstance(tool, QuickTool):
        return None
    return _result_of(lambda: text_result(tool.answer(tx, actor, _arguments(tool, actor, call))))


def _answer(db: Database, actor: Actor, call: Call) -> CallToolResult:
    tool = OWN_TOOLS.get(call.name)
    if not isinstance(tool, OwnTool):
        return route_tools.answer(db, actor, call.name, call.arguments)
    return text_result(tool.answer(db, actor, call.caller.client, _arguments(tool, actor, call)))


def _arguments(tool: OwnTool | QuickTool, actor: Actor, call: Call) -> object:
    actor.need(tool.scope)
    return tool.arguments.model_validate(call.arguments)


def _result_of(answer: Callable[[], CallToolResult]) -> CallToolResult:
    try:
        return answer()
    except OperationalError:
        raise  # The connection is shared, so this is the whole batch's failure.
    except ValidationError as error:
        return _refused(Invalid.from_validation(error))
    except Refusal as refusal:
        return _refused(refusal)
    except Exception:
        log.exception("A tool failed")
        return text_result("The tool failed on the server. The operator's log has the details.", is_error=True)


def _refused(refusal: Refusal) -> CallToolResult:
    return text_result(naming(refusal.field, refusal.message), is_error=True)
