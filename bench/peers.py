"""The servers that Tidings is compared with: a tool that does nothing, no authentication, stateless, JSON responses."""

import argparse
import logging
from typing import Any

import uvicorn

TOOL, ANSWER = "nothing", "done"


def bare_mcp() -> Any:
    from mcp import types
    from mcp.server.lowlevel import Server

    schema = {"type": "object", "properties": {"query": {"type": "string"}}}

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool(name=TOOL, input_schema=schema)])

    async def call_tool(_context: object, _params: object) -> types.CallToolResult:
        return types.CallToolResult(content=[types.TextContent(text=ANSWER)])

    server = Server("bare", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=lambda _: schema)
    return server.streamable_http_app(stateless_http=True, json_response=True)


def fastmcp(upstream: str | None) -> Any:
    from fastmcp import FastMCP
    from fastmcp.server import create_proxy

    server = create_proxy(upstream) if upstream else FastMCP("peer")
    if not upstream:

        @server.tool(name=TOOL)
        async def nothing(query: str) -> str:
            return ANSWER

    return server.http_app(stateless_http=True, json_response=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=["mcp", "fastmcp"])
    parser.add_argument("--upstream", help="makes FastMCP a proxy in front of this server")
    parser.add_argument("--port", type=int, required=True)
    options = parser.parse_args()
    logging.disable(logging.INFO)
    app = bare_mcp() if options.kind == "mcp" else fastmcp(options.upstream)
    uvicorn.run(app, host="127.0.0.1", port=options.port, log_level="warning", access_log=False)
