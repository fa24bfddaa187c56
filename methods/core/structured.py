"""Structured replies: asking for a shape, and reading what came back."""

import json
import re
from collections.abc import Collection, Iterator
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from methods.core.canonical import Json
from methods.core.chat import Reply, Shape
from methods.core.wording import one_line

JSON_START = re.compile(r"""\{\s*["}]|\[\s*(?:[][{"\d-]|true|false|null)""")
STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*"?|[][{}]')


def _strict(schema: dict[str, Json]) -> None:
    # Strict mode wants every property required, no others allowed and no defaults.
    schema["required"] = list(schema["properties"])
    schema["additionalProperties"] = False
    for member in schema["properties"].values():
        member.pop("default", None)


class Structured(BaseModel):
    """A reply's shape. It is asked for strictly and read leniently, as servers differ."""

    model_config = ConfigDict(frozen=True, json_schema_extra=_strict)

    @classmethod
    def shape(cls) -> Shape:
        return Shape(cls.__name__.lower(), cls.model_json_schema())


Parsed = TypeVar("Parsed", bound=BaseModel)


def first_json(text: str, openers: str = "{") -> Json:
    """The JSON value that starts at the first bracket, past any prose or code fence; or None."""
    start = next((index for index, char in enumerate(text) if char in openers), len(text))
    try:
        return json.JSONDecoder(parse_constant=str).raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        return None


def json_texts(text: str) -> Iterator[str]:
    """Each outermost object or array among prose, sound or not. One left open runs to the end."""
    end = 0
    while opening := JSON_START.search(text, end):
        depth, end = 0, len(text)
        for token in STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if not depth:
                end = token.end()
                break
        yield text[opening.start() : end]


def final_object(text: str, keys: Collection[str], shown: str = "") -> Json:
    """The last object that names one of these keys, or None. A model may correct its draft.

    A draft never stands in for a correction that is unreadable. An object that is only
    repeated from the text that the model was `shown` is not the model's own.
    """
    shown = one_line(shown)
    for each in reversed(list(json_texts(text))):
        if any(f'"{key}"' in each for key in keys) and one_line(each) not in shown:
            return first_json(each)
    return None


def read_reply(reply: Reply, shape: type[Parsed]) -> Parsed | None:
    """The reply as `shape`, or None when it is flawed or does not fit."""
    if reply.flaw:
        return None
    try:
        return shape.model_validate(first_json(reply.text))
    except ValidationError:
        return None
