"""A page asks before it offers a button, by the same check that pressing it would make."""

from collections.abc import Callable

from labapp.lifecycle.controls import check_resumable
from labapp.lifecycle.going_on.extending import check_extendable
from labapp.lifecycle.scheduling import check_repeatable
from labapp.runs.models import Run
from methods.core.errors import AssayError

CHECKS: dict[str, Callable[[Run], None]] = {
    "resume": check_resumable,
    "extend": check_extendable,
    "repeat": check_repeatable,
}


def why_not(run: Run, action: str) -> str:
    try:
        CHECKS[action](run)
    except AssayError as error:
        return error.message
    return ""
