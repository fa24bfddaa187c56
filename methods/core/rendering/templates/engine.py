"""What the template languages share: a limit on work, typed values, and the marks between turns."""

import json
import secrets
from collections.abc import Collection, Mapping
from typing import Protocol

from methods.core.cells import as_json
from methods.core.errors import AssayError

MOST_WORK = 20_000_000
"""In characters handled, for one rendering."""
STEP = 50
"""What each operation counts for, beside its characters."""
# Unguessable, so that no case can start a turn of its own. It never reaches a message.
TURN = secrets.token_hex(16)

Kinds = set[type]
"""What a template takes a variable for, beyond text."""
DATA: Kinds = {list, dict, type(None)}
TRUTH: Kinds = {bool, *DATA}
NUMBER: Kinds = {int, float}


class TemplateError(AssayError):
    """A template does not parse, or fails on a case."""


class Engine(Protocol):
    kinds: dict[str, Kinds]
    """By each variable's name, as the template writes it."""

    def render(self, values: Mapping[str, object]) -> str: ...


class Work:
    def __init__(self) -> None:
        self._left = MOST_WORK

    def spend(self, characters: int) -> None:
        self._left -= STEP + characters
        if self._left < 0:
            raise TemplateError(f"it takes more work than the limit of {MOST_WORK:,} characters")


def turn_mark(role: object) -> str:
    return f"{TURN}{role}{TURN}"


def typed(cell: str, kinds: Collection[type]) -> object:
    """Every cell is text. One that a template loops over, tests or counts with is read as a value.

    It may be written as in JSON, or as Python and Excel write it: `['a']`, `False`, `FALSE`.
    """
    if not kinds:
        return cell
    try:
        value = json.loads(cell.lower() if cell.lower() in ("true", "false") else as_json(cell))
    except (ValueError, RecursionError):
        return cell
    # As text, 0 would be true. Other numbers are true either way, and keep their spelling.
    return value if type(value) in kinds or (bool in kinds and value == 0) else cell
