"""What an application sends with each call, besides its messages and its tools."""

import json
from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, PlainSerializer

from methods.core.canonical import Json

OF_TOOLS = {"tool_choice", "parallel_tool_calls"}


class _Settings(BaseModel, frozen=True, extra="forbid", serialize_by_alias=True):
    def written(self) -> dict[str, Json]:
        return self.model_dump(mode="json", exclude_defaults=True)


class SchemaFormat(_Settings, frozen=True):
    name: str = Field(pattern=r"^[\w-]{1,64}$")
    description: str | None = None
    fits: dict[str, Json] = Field(alias="schema")
    strict: bool | None = None


class ResponseFormat(_Settings, frozen=True):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: SchemaFormat | None = None

    def model_post_init(self, _: object) -> None:
        if (self.type == "json_schema") != bool(self.json_schema):
            raise ValueError("`json_schema` goes with the type json_schema, which needs it")


class ToolName(_Settings, frozen=True):
    name: str


class ChosenTool(_Settings, frozen=True):
    type: Literal["function"]
    function: ToolName


class RequestSettings(_Settings, frozen=True):
    """Under their names in Chat Completions. They take the place of the registered model's."""

    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=0)
    max_tokens: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        validation_alias=AliasChoices("max_tokens", "max_completion_tokens", "max_output_tokens"),
    )
    stop: Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = []
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    reasoning_effort: str | None = None
    response_format: ResponseFormat | None = None
    tool_choice: Literal["auto", "required", "none"] | ChosenTool | None = None
    parallel_tool_calls: bool | None = None


FrozenSettings = Annotated[
    RequestSettings,
    BeforeValidator(lambda kept: json.loads(kept) if isinstance(kept, str) else kept),
    PlainSerializer(lambda settings: json.dumps(settings.written()), str),
]
"""Kept as text. Freezing sorts keys, and a model writes a schema's fields in their order."""
