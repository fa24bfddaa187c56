"""Keeping the replies of two versions of a Python function out of one run.

A function's hash covers its source. It cannot cover a constant that is computed, another module or
a data file, so only the user can say that an interrupted function is still the same.
"""

from labapp.journal.models import Call
from labapp.runs.models import Run
from methods.core.errors import AssayError
from methods.core.functions import SCHEME, is_declared_unchanged


def has_function_replies(run: Run) -> bool:
    models = run.protocol.frozen.models
    roles = {role for role, model in models.items() if model.name.startswith(SCHEME)}
    return bool(roles and roles & Call.objects.filter(run_id=run.id).roles_with_a_reply())


def has_function_results(run: Run) -> bool:
    """Whether a function has given it any reply or any score."""
    return has_function_replies(run) or run.steps.filter(kind="score").exists()


def check_same_target(run: Run) -> None:
    if not is_declared_unchanged() and has_function_replies(run):
        raise AssayError(
            f"Run {run} holds replies of a Python function, whose constants, helpers or data may "
            "have changed since. If they have, start a new run. If not, keep its work with "
            f'`assay.run(protocol, resume="{run.id}")` or '
            f'`assay.load("{run.id}").resume(unchanged=True)`.',
            "conflict",
        )
