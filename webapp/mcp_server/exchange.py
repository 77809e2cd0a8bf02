"""One stateless JSON-RPC exchange, in either protocol era, on the SDK's `serve_one`.

The SDK's own HTTP transport sets up streams and tasks for each request of the older era, which costs more than the
whole of a tool call, and it refuses the partial Accept headers that real clients send.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
from mcp import types
from mcp.server.connection import Connection
from mcp.server.lowlevel import Server
from mcp.server.runner import modern_error_data, serve_one
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.inbound import ERROR_CODE_HTTP_STATUS, InboundLadderRejection, classify_inbound_request
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from pydantic_core import from_json

from webapp.infra.errors import Refusal

Json = dict[str, Any]
_TRANSPORT = TransportContext(kind="streamable-http", can_send_request=False)


@dataclass
class _Channel:
    """The SDK's DispatchContext for a request that gets exactly one JSON reply."""

    request_id: types.RequestId
    message_metadata: ServerMessageMetadata
    transport: TransportContext = _TRANSPORT
    can_send_request: bool = False
    cancel_requested: anyio.Event = field(default_factory=anyio.Event)

    async def send_raw_request(self, method: str, params: Mapping[str, Any] | None, opts: object = None) -> Json:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: object = None) -> None:
        """A single reply has no place for notifications."""

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        """Nor for progress."""


async def exchange(
    server: Server[Any], body: bytes, headers: Mapping[str, str], caller: object
) -> tuple[int, Json | None]:
    """The HTTP status and the reply. `caller` reaches the handlers as `context.request`; their Refusals escape."""
    try:
        decoded = from_json(body)
    except ValueError as error:
        return 400, _error(None, types.PARSE_ERROR, f"Parse error: {error}")
    try:
        if isinstance(decoded, dict) and "id" not in decoded:
            types.JSONRPCNotification.model_validate(decoded)
            return 202, None
        request = types.JSONRPCRequest.model_validate(decoded)
    except ValidationError:
        return 400, _error(None, types.INVALID_REQUEST, "The body must be one JSON-RPC request or notification.")

    version = headers.get("mcp-protocol-version", types.DEFAULT_NEGOTIATED_VERSION)
    is_modern = version not in HANDSHAKE_PROTOCOL_VERSIONS
    if is_modern:
        route = classify_inbound_request(decoded, headers=headers)
        if isinstance(route, InboundLadderRejection):
            return ERROR_CODE_HTTP_STATUS[route.code], _error(request.id, route.code, route.message, route.data)
        connection = Connection.from_envelope(route.protocol_version, route.client_info, route.client_capabilities)
    else:
        connection = Connection.from_envelope(version, None, None)

    channel = _Channel(request.id, ServerMessageMetadata(request_context=caller))
    try:
        result = await serve_one(
            server, channel, request.method, request.params, connection=connection, lifespan_state={}
        )
    except Refusal:
        raise
    except Exception as failure:
        problem = modern_error_data(failure)
        status = 404 if is_modern and problem.code == types.METHOD_NOT_FOUND else 200
        return status, _error(request.id, problem.code, problem.message, problem.data)
    return 200, {"jsonrpc": "2.0", "id": request.id, "result": result}


def _error(request_id: types.RequestId | None, code: int, message: str, data: object = None) -> Json:
    error = {"code": code, "message": message} | ({} if data is None else {"data": data})
    return {"jsonrpc": "2.0", "id": request_id, "error": error}
