"""/mcp over HTTP: hosts, keys and size, then one exchange."""

import asyncio
from collections.abc import Mapping
from typing import Any

from litestar import asgi
from litestar.handlers import ASGIRouteHandler
from litestar.types import Receive, Scope, Send
from pydantic_core import to_json

from webapp.accounts import keys
from webapp.accounts.key_usage import KeyUsage
from webapp.infra.db import Database
from webapp.infra.errors import Refusal, TooLarge
from webapp.mcp_server.caller import Caller, client_name
from webapp.mcp_server.exchange import Json, exchange
from webapp.mcp_server.server import Context, build_server
from webapp.web import problems
from webapp.web.security import is_our_host

MAX_BODY_BYTES = 4 * 2**20
Answer = tuple[int, Json | None, Mapping[str, str]]


def mcp_route(db: Database, usage: KeyUsage) -> ASGIRouteHandler:
    server = build_server(db, _caller_of)

    def check(caller: Caller) -> None:
        with db.read() as tx:
            caller.check(tx)

    async def answer(method: str, headers: dict[str, str], receive: Receive) -> Answer:
        if stranger := _stranger(db, headers):
            return stranger
        secret = problems.bearer_secret(headers)
        if secret is None:
            raise keys.missing_key(db.settings.public_url)
        caller = Caller(secret, client_name(headers.get("user-agent", "")), usage)
        reply: Answer = 405, None, {"Allow": "POST"}
        if method == "POST":
            reply = *await exchange(server, await _body(receive), headers, caller), {}
        if caller.actor is None:
            # No handler needed the key, but nothing leaves without it having been checked.
            await asyncio.to_thread(check, caller)
        return reply

    @asgi("/mcp", copy_scope=False)
    async def endpoint(scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        try:
            reply = await answer(str(scope.get("method")), headers, receive)
        except Refusal as refusal:
            status = problems.status_of(refusal)
            reply = (
                status,
                problems.document(status, refusal.code, refusal.message),
                problems.challenge(db.settings.public_url, "/mcp", refusal),
            )
        await _respond(send, *reply)

    return endpoint


def _caller_of(context: Context) -> Caller:
    assert isinstance(context.request, Caller)
    return context.request


def _stranger(db: Database, headers: Mapping[str, str]) -> Answer | None:
    """The protocol's guard against a web page that points its own name at this server."""
    if not is_our_host(db.settings, f"//{headers.get('host', '')}"):
        detail = f"This server's address is {db.settings.public_url}. The operator sets it with TIDINGS_PUBLIC_URL."
        return 421, problems.document(421, "unknown_host", detail), {}
    origin = headers.get("origin", "").lower()
    # A sandboxed page says "null". Desktop clients use schemes of their own.
    if origin.startswith(("http:", "https:", "null")) and not is_our_host(db.settings, origin):
        return 403, problems.document(403, "unknown_origin", "Pages of other sites cannot call this server."), {}
    return None


async def _body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message: Any = await receive()
        body += message.get("body", b"")
        if len(body) > MAX_BODY_BYTES:
            raise TooLarge("too_large", f"A request can be {MAX_BODY_BYTES // 2**20} MB at most.")
        if not message.get("more_body"):
            return bytes(body)


async def _respond(send: Send, status: int, document: Json | None, extra: Mapping[str, str]) -> None:
    body = b"" if document is None else to_json(document)
    headers = [(b"content-length", b"%d" % len(body)), *((k.lower().encode(), v.encode()) for k, v in extra.items())]
    if document is not None:
        headers.append(
            (b"content-type", b"application/json" if "jsonrpc" in document else problems.MEDIA_TYPE.encode())
        )
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body, "more_body": False})
