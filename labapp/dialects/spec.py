"""A model as a protocol freezes it: what it is and what it costs, never where it is or its key."""

import math
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, Field, SerializerFunctionWrapHandler, model_serializer

from labapp.dialects.presets import tier_factor
from methods.core.canonical import Json, digest
from methods.core.functions import SCHEME
from methods.core.spend import Spend

Count = Annotated[int, Field(ge=0)]
EndpointKind = Literal["model", "application", "function"]
Api = Literal["chat", "responses", "messages"]

USUAL_CACHE_WRITE = Decimal("1.25")
"""Times the input price, where a provider reports cache writes and no price for them is known."""


@dataclass(frozen=True)
class Tokens:
    input: int
    output: int
    cached: int = 0
    """The part of the input that was read from a cache."""
    cache_write: int = 0
    """The part of the input that was written to one."""
    reasoning: int = 0
    """A part of the output."""

    def uncached(self) -> "Tokens":
        return Tokens(self.input, self.output, reasoning=self.reasoning)

    @classmethod
    def reported(
        cls, read: int, written: int, cached: int | None, stored: int | None, thought: int | None
    ) -> "Tokens | None":
        """With no part above its whole. No prompt is empty, so 0 means that nobody counted."""
        stored = min(stored or 0, read)
        cached = min(cached or 0, read - stored)
        return cls(read, written, cached, stored, min(thought or 0, written)) if read else None


class Extensible(BaseModel, frozen=True):
    """A field at its default is not written, so that adding one changes no earlier hash."""

    @model_serializer(mode="wrap")
    def _without_defaults(self, write: SerializerFunctionWrapHandler) -> dict[str, Json]:
        fields = type(self).model_fields
        return {
            key: value
            for key, value in write(self).items()
            if key == "application" or getattr(self, key) != fields[key].default
        }


class Generation(Extensible, frozen=True):
    """The settings that can change what a model says."""

    max_output_tokens: int
    output_cap_parameter: Literal["max_tokens", "max_completion_tokens"]
    temperature: float | None
    send_seed: bool
    json_schema: bool
    tools: bool
    extra_body: dict[str, Json]
    api: Api = "chat"
    cache_marks: bool = False


class Prices(Extensible, frozen=True):
    """Dollars per million tokens."""

    input_price: Decimal | None = Field(ge=0)
    output_price: Decimal | None = Field(ge=0)
    cached_input_price: Decimal | None = Field(None, ge=0)
    cache_write_price: Decimal | None = Field(None, ge=0)
    reasoning_price: Decimal | None = Field(None, ge=0)

    def _charge(self, used: Tokens) -> int:
        read, written = self.input_price or 0, self.output_price or 0
        parts = [
            (used.input - used.cached - used.cache_write, None, read),
            (used.cached, self.cached_input_price, read),
            (used.cache_write, self.cache_write_price, read * USUAL_CACHE_WRITE),
            (used.output - used.reasoning, None, written),
            (used.reasoning, self.reasoning_price, written),
        ]
        per_million = sum(n * (usual if own is None else own) for n, own, usual in parts if n)
        return math.ceil(per_million * 10**6)


class LongPromptPrices(Prices, frozen=True, extra="forbid"):
    above: int = Field(gt=0)
    """A call with more input tokens than this pays these prices for all of its tokens."""


class ModelSpec(Prices, frozen=True):
    name: str
    provider: str
    model: str
    revision: str
    expected_name: str
    generation: Generation
    application: bool = False
    long_prompt_prices: LongPromptPrices | None = None
    prices_date: date | None = None
    """When its prices were taken from the price list."""
    hands_back_turns: bool = False
    """Whether its own turns go back to it as they came. The first release rewrote them."""
    alternates_turns: bool = False
    """Whether it refuses a user's turn straight after a tool's result."""
    has_default_cap: bool = False
    """Whether nobody chose its output cap, so that the user's application may have a higher one."""

    @property
    def fingerprint(self) -> str:
        settings = digest(self.generation.model_dump(mode="json"))
        return digest([self.provider, self.model, self.revision, settings])

    @property
    def kind(self) -> EndpointKind:
        return kind_of(self.application, self.name)  # A function's name starts as its address does.

    @property
    def priced(self) -> bool:
        return self.input_price is not None and self.output_price is not None

    @property
    def requested_factor(self) -> Decimal:
        """Times its prices, for the service tier that its extra body asks for."""
        return tier_factor(self.model, self.generation.extra_body)

    def bill(self, used: Tokens) -> int:
        long, usual = self.long_prompt_prices, self._charge(used)
        return max(usual, long._charge(used)) if long and used.input > long.above else usual

    def picodollars(self, input_tokens: int, output_tokens: int) -> int:
        """With nothing cached."""
        return self.bill(Tokens(input_tokens, output_tokens))

    def dearest(self, input_tokens: int, output_tokens: int) -> int:
        """The most that so many tokens can cost, of whichever kinds they turn out to be."""
        reads = [(0, 0)]
        if self.cached_input_price:
            reads.append((input_tokens, 0))
        if self.cache_write_price or self.generation.cache_marks:
            reads.append((0, input_tokens))
        thoughts = (0, output_tokens) if self.reasoning_price else (0,)
        uses = (Tokens(input_tokens, output_tokens, *read, n) for read in reads for n in thoughts)
        return max(map(self.bill, uses))


def kind_of(is_application: bool, address: str) -> EndpointKind:
    """From how it is stored. Only a Python program can register a function."""
    if not is_application:
        return "model"
    return "function" if address.startswith(SCHEME) else "application"


def call_spend(model: ModelSpec, input_tokens: int, output_tokens: int) -> Spend:
    price = model.picodollars(input_tokens, output_tokens) * model.requested_factor
    return Spend(1, input_tokens + output_tokens, math.ceil(price))


def worst_spend(model: ModelSpec, input_tokens: int, output_tokens: int) -> Spend:
    price = model.dearest(input_tokens, output_tokens) * model.requested_factor
    return Spend(1, input_tokens + output_tokens, math.ceil(price))
