"""The conditions of a contract: tests of the values in a JSON document."""

import math
import operator
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from methods.core.canonical import Json

OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _type_of(value: Json) -> type | None:
    if isinstance(value, bool | str):
        return type(value)
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return float
    return None


class Condition(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A test of one value in a JSON document."""

    path: str = Field(min_length=1, description="A dotted path, such as fit.slope or errors.0")
    op: Literal["==", "!=", "<", "<=", ">", ">="]
    value: bool | int | float | str
    aspect: str | None = Field(None, description="What of an instrument this check covers")

    @model_validator(mode="after")
    def _orders_numbers_only(self) -> Self:
        # "3.9" in quotes would fail on every result, and a contract cannot be edited.
        if self.op not in ("==", "!=") and _type_of(self.value) is not float:
            raise ValueError(f"{self.op} compares numbers, and {self.value!r} is not one")
        return self

    def find(self, document: Json, missing: Json = None) -> Json:
        for part in self.path.split("."):
            if isinstance(document, list):
                document = {str(index): item for index, item in enumerate(document)}
            if not isinstance(document, dict) or part not in document:
                return missing
            document = document[part]
        return document

    def is_present(self, document: Json) -> bool:
        return self.find(document, missing=...) is not ...

    def holds(self, document: Json) -> bool:
        """A missing or non-finite value fails every test, and true is not 1."""
        return self.accepts(self.find(document))

    def accepts(self, found: Json) -> bool:
        return self.can_compare(found) and bool(OPERATORS[self.op](found, self.value))

    def can_compare(self, found: Json) -> bool:
        return _type_of(found) is _type_of(self.value)

    @property
    def alternatives(self) -> Sequence["Condition"]:
        return [self]

    def __str__(self) -> str:
        return f"{self.path} {self.op} {self.value!r}"


class Outside(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A number lies below one bound, or above the other."""

    path: str = Field(min_length=1)
    op: Literal["outside"]
    value: list[float] = Field(min_length=2, max_length=2, description="The lower bound first")
    aspect: str | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.value[0] > self.value[1]:
            raise ValueError("give the lower bound first")
        return self

    @property
    def alternatives(self) -> Sequence[Condition]:
        low, high = self.value
        return [
            Condition(path=self.path, op="<", value=low),
            Condition(path=self.path, op=">", value=high),
        ]

    def __str__(self) -> str:
        return f"{self.path} outside {self.value}"


class AnyOf(BaseModel, frozen=True, extra="forbid"):
    """At least one of these holds."""

    any_of: list[Condition | Outside] = Field(min_length=1, max_length=20)
    aspect: str | None = None

    @property
    def alternatives(self) -> Sequence[Condition]:
        return [simple for each in self.any_of for simple in each.alternatives]

    def __str__(self) -> str:
        return f"({' or '.join(map(str, self.any_of))})"


Requirement = Condition | Outside | AnyOf


def holds(requirement: Requirement, document: Json) -> bool:
    return any(each.holds(document) for each in requirement.alternatives)


def paths_of(requirements: Sequence[Requirement]) -> set[str]:
    return {simple.path for each in requirements for simple in each.alternatives}


def measured(requirement: Requirement, document: Json) -> str:
    """The values that it reads, in words; "" when the document has none of them."""
    read = {each.path: each for each in requirement.alternatives}
    found = {path: each.find(document) for path, each in read.items() if each.is_present(document)}
    return ", ".join(
        (f"{path} = " if len(read) > 1 else "") + f"{v!r:.80}" for path, v in found.items()
    )


def failing(conditions: Sequence[Requirement], document: Json) -> list[str]:
    """The conditions that do not hold, in words. A list holds when this is empty."""
    return [
        f"{each} (found {found})" if (found := measured(each, document)) else f"{each} (missing)"
        for each in conditions
        if not holds(each, document)
    ]
