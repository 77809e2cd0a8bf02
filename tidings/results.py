"""Attaching messages to a tool result, and knowing beforehand how many will fit."""

from collections.abc import Sequence

from mcp.types import CallToolResult, TextContent
from pydantic_core import to_json

# Some clients drop or cut a result that is larger.
RESULT_BYTES = 8000
# The longest answer of our own tools: it leaves room for the longest message.
ANSWER_BYTES = 4200
_ENVELOPE_BYTES = 200
_BLOCK_BYTES = len('{"type":"text","text":""},')


def text_size(text: str) -> int:
    """The bytes that a text takes in a JSON result."""
    return len(to_json(text)) - 2


def message_size(message: str) -> int:
    return text_size(message) + _BLOCK_BYTES


def text_result(text: str, *, is_error: bool = False) -> CallToolResult:
    return CallToolResult(content=[TextContent(text=text)], is_error=is_error)


def room_in(result: CallToolResult) -> int:
    """How many bytes of messages, by `message_size`, the result can take. An error takes none."""
    if result.is_error:
        return 0
    used = len(to_json(result, by_alias=True, exclude_none=True))
    return max(0, RESULT_BYTES - _ENVELOPE_BYTES - used)


def attach(result: CallToolResult, messages: Sequence[str]) -> CallToolResult:
    """The answer, unchanged and first, then a block for each message."""
    if not messages:
        return result
    return result.model_copy(update={"content": [*result.content, *(TextContent(text=text) for text in messages)]})
