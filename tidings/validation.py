"""Validation errors as sentences, and argument models as schemas that every AI client accepts."""

from typing import Any

from pydantic import BaseModel, ValidationError

from tidings.text import one_line


def problems(error: ValidationError) -> list[tuple[str, str]]:
    """Each bad field's dotted path, with a sentence about it."""
    found = []
    for item in error.errors(include_url=False):
        if item["type"] == "missing":
            sentence = "This is required"
        elif item["type"] == "extra_forbidden":
            sentence = "There is no such field"
        else:
            sentence = item["msg"].removeprefix("Value error, ")
        found.append((".".join(map(str, item["loc"])), sentence.rstrip(".") + "."))
    return found


def first_problem(error: ValidationError) -> tuple[str | None, str]:
    field, sentence = problems(error)[0]
    return field or None, sentence


def naming(field: str | None, sentence: str) -> str:
    """The sentence, led by the name of the field that it is about."""
    lead = f"{one_line(field)[:80]}: " if field else ""
    return sentence if sentence.startswith(lead) else lead + sentence


def flat_schema(model: type[BaseModel]) -> dict[str, Any]:
    """One `type` per property: some clients drop a tool that has a nullable union or `default: null`."""
    schema = model.model_json_schema()
    properties = {}
    for name, field in schema["properties"].items():
        plain = field | next((option for option in field.get("anyOf", ()) if option.get("type") != "null"), {})
        if "$ref" in plain:
            plain = schema["$defs"][plain["$ref"].rpartition("/")[2]] | plain
        properties[name] = {k: v for k, v in plain.items() if k not in ("title", "anyOf", "$ref") and v is not None}
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}
