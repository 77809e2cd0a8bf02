"""Real MCP servers on loopback for the gateway to stand in front of, with a record of what reached them."""

import json
import socket
from contextlib import ExitStack, closing

import anyio
import pytest
from mcp import types
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from pydantic import BaseModel, ConfigDict
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.support.ports import serving

SECRET = "upstream-only-secret"
KINDS = {
    "modern-json": {"modern": True, "json_response": True},
    "modern-sse": {"modern": True},
    "stateful-json": {"json_response": True},
    "stateful-sse": {},
    "stateless-json": {"stateless_http": True, "json_response": True},
    "stateless-sse": {"stateless_http": True},
}


class Ticket(BaseModel):
    model_config = ConfigDict(extra="forbid")

    number: int
    owner: str | None


def desk(events):
    server = MCPServer("desk", instructions="Ask about tickets.", log_level="CRITICAL")

    @server.tool()
    def echo(text: str) -> str:
        events.append(f"echo {text}")
        return text

    @server.tool()
    def ticket() -> Ticket:
        return Ticket(number=7, owner=None)

    @server.tool()
    def picture() -> Image:
        return Image(data=b"not really a picture", format="png")

    @server.tool()
    def broken() -> str:
        raise ToolError("The printer is on fire.")

    @server.tool()
    def traced(ctx: Context) -> types.CallToolResult:
        return types.CallToolResult(content=[], _meta={"seen": ctx.request_context.meta["trace"]})

    @server.tool()
    def check_messages() -> str:
        return "The upstream's own."

    @server.tool()
    async def count(steps: int, ctx: Context, pause: float = 0) -> str:
        for step in range(steps):
            await ctx.report_progress(step + 1, steps)
            await anyio.sleep(pause)
        return "counted"

    @server.tool()
    async def wait(label: str) -> str:
        events.append(f"started {label}")
        try:
            with anyio.move_on_after(30):
                while f"release {label}" not in events:
                    await anyio.sleep(0.01)
        except anyio.get_cancelled_exc_class():
            events.append(f"cancelled {label}")
            raise
        return "released"

    @server.tool()
    async def ask_back(ctx: Context) -> str:
        on_this_call = ServerMessageMetadata(related_request_id=ctx.request_context.request_id)
        await ctx.session.send_request(types.PingRequest(), types.EmptyResult, metadata=on_this_call)
        try:
            await ctx.session.send_request(types.ListRootsRequest(), types.ListRootsResult, metadata=on_this_call)
        except MCPError as error:
            return f"pong, then {error.code}"
        return "roots were given"

    @server.resource("desk://hours")
    def hours() -> str:
        return "Nine to five."

    @server.resource("desk://tickets/{number}")
    def one_ticket(number: str) -> str:
        return f"Ticket {number}"

    @server.prompt()
    def triage(team: str) -> str:
        return f"Triage for {team}"

    @server.completion()
    async def complete(ref, argument, context):
        return types.Completion(values=[argument.value + "ance"])

    return server


class Upstream:
    """`intercept(message)` may give a response to send in the server's place."""

    def __init__(self, kind):
        self.events, self.requests, self.port = [], [], 0
        self.intercept = lambda message: None
        self._running = ExitStack()
        self.start(kind)

    def start(self, kind):
        options = dict(KINDS[kind])
        self._modern = options.pop("modern", False)
        self._app = desk(self.events).streamable_http_app(**options)
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.url = self._running.enter_context(serving(self, listener)) + "/mcp"

    def close(self):
        self._running.close()

    def received(self, method):
        return [headers for headers, message in self.requests if message.get("method") == method]

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        message = json.loads(body) if body else {"method": request.method}
        self.requests.append((dict(request.headers), message))
        unread = [{"type": "http.request", "body": body}]

        async def replay():
            return unread.pop() if unread else await receive()

        async def send_with_cookie(event):
            if event["type"] == "http.response.start":
                event["headers"] = [*event["headers"], (b"set-cookie", b"visitor=1")]
            await send(event)

        answer = self.intercept(message) or self._app
        if not self._modern and request.headers.get("mcp-protocol-version", "") >= "2026":
            error = {"code": -32000, "message": "Bad Request: Unsupported protocol version"}
            answer = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)
        return await answer(scope, replay, send_with_cookie)


def result_of(message, **result):
    return JSONResponse({"jsonrpc": "2.0", "id": message["id"], "result": result})


class Front:
    """An installation with an upstream at /mcp/acme/desk, and Ann, who may use it."""

    def __init__(self, site, upstream):
        self.site, self.upstream = site, upstream
        self.ann = site.member(site.workspace(), "ann@example.com")
        self.url = f"{site.url}/mcp/acme/desk"
        self.register("desk")

    def register(self, slug, **fields):
        fields = {"url": self.upstream.url, "headers": {"X-Token": SECRET}} | fields
        self.site.operator.ok("/workspaces/acme/upstreams", slug=slug, **fields)

    def post(self, method, params, who=None, **options):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        numbered = message if method.startswith("notifications/") else message | {"id": 1}
        return (who or self.ann).post(self.url, json=numbered, **options)

    def call(self, tool, who=None, headers=None, **arguments):
        reply = self.post("tools/call", {"name": tool, "arguments": arguments}, who, headers=headers)
        assert reply.status_code == 200, reply.text
        return reply.json()["result"]


@pytest.fixture
def start_front(start_site):
    with ExitStack() as stack:

        def start(kind="stateful-sse", **settings):
            upstream = stack.enter_context(closing(Upstream(kind)))
            return Front(start_site(allow_private_hosts=("127.0.0.1",), **settings), upstream)

        yield start
