"""Jinja's own sandbox keeps a template from Python's objects. This adds a limit on its work."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Sized
from functools import wraps
from types import GeneratorType
from typing import Any

from jinja2 import nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from methods.core.rendering.templates.engine import MOST_WORK, TemplateError, Work

WORK = "assay work"
"""The name of the filter that counts, and of its counter. No template can spell it."""
# Each could make a huge text in one step, before that is counted.
MULTIPLYING = {
    "replace",
    "join",
    "indent",
    "tojson",
    "center",
    "wordwrap",
    "batch",
    "slice",
    "round",
}
WITHHELD = {"format", "random", "urlize"}
TEXT_METHODS = {
    *("strip", "lstrip", "rstrip", "lower", "upper", "title", "capitalize", "replace", "join"),
    *("split", "splitlines", "startswith", "endswith", "count", "find", "isdigit"),
}


class Counting(NodeTransformer):
    """Passes the value of every expression through the filter that counts."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        super().generic_visit(node)
        looks_only = isinstance(node, nodes.Getattr | nodes.Getitem) or (
            isinstance(node, nodes.Filter) and node.name in ("length", "count")
        )
        if looks_only and isinstance(inner := getattr(node, "node", None), nodes.Filter):
            # To look into a list that is there already costs nothing like its size.
            is_there = inner.name == WORK and isinstance(inner.node, nodes.Name)
            node.node = inner.node if is_there else inner  # type: ignore[attr-defined]
        is_value = isinstance(node, nodes.Expr) and getattr(node, "ctx", "load") == "load"
        if not is_value or isinstance(node, nodes.Slice | nodes.NSRef) or _is_placed(node):
            return node
        return nodes.Filter(node, WORK, [], [], None, None, lineno=node.lineno)

    def visit_CallBlock(self, node: nodes.CallBlock) -> nodes.Node:
        super().generic_visit(node)
        node.call = node.call.node  # type: ignore[assignment]
        return node


def _is_placed(node: nodes.Node) -> bool:
    """The filter of a block is applied to that block, and Jinja wants it bare."""
    return isinstance(node, nodes.Filter) and (node.node is None or _is_placed(node.node))


@pass_context
def _counted(context: Context, value: object) -> object:
    value = list(value) if isinstance(value, GeneratorType) else value
    for size in _sizes(value):
        context[WORK].spend(size)
    return value


def _sizes(value: object) -> Iterator[int]:
    yield (
        len(value)
        if isinstance(value, str)
        else value.bit_length() ** 2
        if isinstance(value, int)
        else 0
    )
    if isinstance(value, Mapping):
        value = value.items()
    if isinstance(value, Collection) and not isinstance(value, str):
        for item in value:
            yield from _sizes(item)


class Opaque(Namespace):
    def __repr__(self) -> str:
        return "<Namespace>"


def _check_product(arguments: Sequence[object]) -> None:
    """The two largest sizes, multiplied, bound what such a function can make."""
    sizes = [len(each) for each in arguments if isinstance(each, Sized)]
    numbers = [abs(each) for each in arguments if isinstance(each, int)]
    *_, second, largest = sorted([1, 1, *sizes, *numbers])
    if largest * second > 2 * MOST_WORK or max(numbers, default=0) > 10_000:
        raise TemplateError("it would make too long a text")


def _bounded(function: Callable[..., object]) -> Callable[..., object]:
    @wraps(function)
    def bounded(*arguments: object, **named: object) -> object:
        _check_product([*arguments, *named.values()])
        return function(*arguments, **named)

    return bounded


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(optimized=False)
        self.globals = {"range": self.globals["range"], "dict": dict, "namespace": Opaque}
        self.filters = {
            name: _bounded(function) if name in MULTIPLYING else function
            for name, function in self.filters.items()
            if name not in WITHHELD
        } | {WORK: _counted}

    def is_safe_attribute(self, obj: object, attr: str, value: object) -> bool:
        withheld = isinstance(obj, int | float) or (
            isinstance(obj, str) and attr not in TEXT_METHODS
        )
        return not withheld and super().is_safe_attribute(obj, attr, value)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(owner := getattr(function, "__self__", None), str):
            _check_product([owner, *args])
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" or (operator == "%" and isinstance(left, str)):
            raise TemplateError(f"Assay's sandbox does not offer this use of {operator}")
        if isinstance(left, Sized) or isinstance(right, Sized):
            _check_product([left, right])
        return super().call_binop(context, operator, left, right)


def with_counter(values: Mapping[str, object]) -> dict[str, object]:
    return {**values, WORK: Work()}
