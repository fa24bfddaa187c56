"""Whether a contract is a test at all: some result must be able to go each way."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from methods.core.canonical import Json
from methods.core.ledger.claims import Contract
from methods.core.ledger.conditions import Condition, Requirement

MOST_COMBINATIONS = 1024


def why_unsound(contract: Contract) -> str:
    for name, side in {
        "falsifies_if": contract.falsifies_if,
        "supports_if": contract.supports_if,
    }.items():
        whole = [*side, *contract.checks]
        if math.prod(len(each.alternatives) for each in whole) > MOST_COMBINATIONS:
            return f"{name} and checks have over {MOST_COMBINATIONS:,} combinations. Simplify them"
        if not _can_hold(side):
            return (
                f"no result can meet {name}, since all of its items must hold at once: "
                f"{' and '.join(map(str, side))}. For one or the other, write a single item: "
                '{"path": "x", "op": "outside", "value": [LOW, HIGH]} or {"any_of": [ITEM, ITEM]}'
            )
        if not _can_hold(whole):
            return (
                f"no result that passes the checks can meet {name}. Checks say what makes a "
                "result valid, so take the outcome out of them, or give []"
            )
    return ""


def unread_paths(requirements: Sequence[Requirement], document: Json) -> list[str]:
    """A test of a value that is not there passes over the result, and so can never fail it."""
    simple = (simple for each in requirements for simple in each.alternatives)
    return sorted({each.path for each in simple if not each.can_compare(each.find(document))})


def _can_hold(requirements: Sequence[Requirement]) -> bool:
    return any(map(_agree, product(*(each.alternatives for each in requirements))))


def _agree(conditions: Sequence[Condition]) -> bool:
    by_path: dict[str, list[Condition]] = {}
    for each in conditions:
        by_path.setdefault(each.path, []).append(each)
    return all(
        any(all(each.accepts(value) for each in tests) for value in _telling_values(tests))
        for tests in by_path.values()
    )


def _telling_values(tests: Sequence[Condition]) -> Iterator[Json]:
    """One from each stretch of values that the tests could tell apart."""
    named = [each.value for each in tests]
    numbers = sorted(value for value in named if not isinstance(value, bool | str))
    yield from (*named, True, False, "".join(map(str, named)) + "other")
    yield from ((low + high) / 2 for low, high in pairwise(numbers))
    yield from (math.nextafter(number, way) for number in numbers for way in (-math.inf, math.inf))
