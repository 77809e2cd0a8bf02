"""REST reads JSON as MCP does, so both have one limit on nesting."""

from typing import Any

from litestar import Request
from litestar.exceptions import SerializationException
from pydantic_core import from_json


class JsonRequest(Request[Any, Any, Any]):
    async def json(self) -> Any:
        body = await self.body()
        try:
            return from_json(body or b"null", allow_inf_nan=False)
        except ValueError as error:
            too_deep = "recursion limit" in str(error)
            raise SerializationException("JSON can be nested 200 levels deep." if too_deep else str(error)) from None
