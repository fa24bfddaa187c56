"""A model as a protocol freezes it: what it is and what it costs, never where it is or its key."""

from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from methods.core.canonical import Json, digest
from methods.core.spend import Spend


class Generation(BaseModel, frozen=True):
    """The settings that can change what a model says."""

    max_output_tokens: int
    output_cap_parameter: Literal["max_tokens", "max_completion_tokens"]
    temperature: float | None
    send_seed: bool
    json_schema: bool
    tools: bool
    extra_body: dict[str, Json]


class ModelSpec(BaseModel, frozen=True):
    name: str
    provider: str
    model: str
    revision: str
    expected_name: str
    generation: Generation
    input_price: Decimal | None
    """Dollars per million tokens."""
    output_price: Decimal | None
    application: bool = False

    @property
    def fingerprint(self) -> str:
        settings = digest(self.generation.model_dump(mode="json"))
        return digest([self.provider, self.model, self.revision, settings])

    @property
    def priced(self) -> bool:
        return self.input_price is not None and self.output_price is not None

    def picodollars(self, input_tokens: int, output_tokens: int) -> int:
        """Exact, because a price has at most six decimals."""
        per_million = input_tokens * (self.input_price or 0) + output_tokens * (
            self.output_price or 0
        )
        return int(per_million * 10**6)


def call_spend(model: ModelSpec, input_tokens: int, output_tokens: int) -> Spend:
    return Spend(1, input_tokens + output_tokens, model.picodollars(input_tokens, output_tokens))
