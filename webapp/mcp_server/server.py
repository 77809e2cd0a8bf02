"""The MCP server, apart from any transport."""

import asyncio
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.caching import CacheHint
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from tidings.inbox_tools import INSTRUCTIONS
from webapp.accounts import keys
from webapp.infra.batching import Batcher
from webapp.infra.db import Database
from webapp.infra.errors import Refusal
from webapp.mcp_server.caller import Caller
from webapp.mcp_server.calls import Call, answer_all
from webapp.mcp_server.tools import OWN_TOOLS

Context = ServerRequestContext[Any, Any]
POSTGRESQL_LANES = 3


def build_server(db: Database, caller_of: Callable[[Context], Caller]) -> Server[Any]:
    """A handler lets the refusal of a key escape, for the transport to report in its own way."""
    quick_calls = Batcher(partial(answer_all, db), lanes=1 if db.is_sqlite else POSTGRESQL_LANES)

    def tools_of(caller: Caller) -> list[types.Tool]:
        with db.read() as tx:
            scopes = keys.effective_scopes(tx, caller.check(tx))
        return [tool.spec for tool in OWN_TOOLS.values() if tool.scope in scopes]

    async def list_tools(context: Context, _params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await asyncio.to_thread(tools_of, caller_of(context)))

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        call = Call(caller_of(context), params.name, params.arguments or {})
        if (tool := OWN_TOOLS.get(call.name)) and tool.quick:
            outcome = await quick_calls.submit(call)
        else:
            [outcome] = await asyncio.to_thread(answer_all, db, [call])
        if isinstance(outcome, Refusal):
            raise outcome
        return outcome

    return Server(
        "tidings",
        title="Tidings",
        version=version("tidings"),
        instructions="Searches the knowledge of the experts and organisations that the user has joined. "
        + INSTRUCTIONS,
        cache_hints={"tools/list": CacheHint(scope="private")},
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
