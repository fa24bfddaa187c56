"""A tool: a name, typed arguments, and what it does."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

from pydantic import BaseModel, Field, ValidationError

from methods.core.canonical import Json
from methods.core.chat import Shape
from methods.core.errors import AssayError
from methods.core.wording import first_few, shorten

if TYPE_CHECKING:
    from methods.agent.loop import Agent


class Arguments(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """A tool's arguments. The model reads each field's docstring."""

    note: str | None = Field(None, description="Optional: why you are doing this, for the record.")


@dataclass(frozen=True)
class Finish:
    """Returned by a tool to end the loop."""

    answer: str = ""


Given = TypeVar("Given", bound=Arguments)


@dataclass(frozen=True)
class Tool(Generic[Given]):
    name: str
    description: str
    arguments: type[Given]
    run: Callable[["Agent", str, Given], Awaitable[str | Finish]]
    """Takes the agent, a key to put its steps under, and the arguments. It is called again when a
    run resumes, so its outside effects are steps. An AssayError goes back to the model."""

    @cached_property
    def shape(self) -> Shape:
        schema = self.arguments.model_json_schema()
        kept = {key: value for key, value in schema.items() if key not in ("title", "description")}
        return Shape(self.name, kept, self.description)

    def parse(self, text: str) -> Given:
        try:
            return self.arguments.model_validate_json(text.strip() or "{}")
        except ValidationError as error:
            problems = [
                f"{shorten('.'.join(map(str, each['loc'])), 80) or 'arguments'}: {each['msg']}"
                for each in error.errors()
            ]
            takes = ", ".join(name for name in self.arguments.model_fields if name != "note")
            listed = first_few(problems, separator="; ")
            raise AssayError(f"{listed}. Call {self.name}({takes}) with a JSON object.") from None


def read_object(text: str) -> dict[str, Json] | None:
    """A call's arguments as the model wrote them, or None when they are no JSON object."""
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
