"""A run's labels as the examples that calibrate a judge."""

from collections.abc import Iterable

from labapp.labels.models import STEP_KIND
from labapp.runs.models import Run, Status, find_run
from methods.core.canonical import canonical
from methods.core.errors import AssayError
from methods.core.scoring.human import Label, by_place, lead_of
from methods.core.scoring.judges.calibration import LABELS, Example

MOST_PAIRS = 200
"""Each costs eight calls of the judge."""


def recorded_labels(run: Run) -> list[Label]:
    steps = run.steps.filter(kind=STEP_KIND).order_by("id").values_list("result", flat=True)
    return [Label.model_validate(label) for result in steps for label in result]


def labelled_files(names: Iterable[str]) -> dict[str, bytes]:
    """For each name such as `labels:RUN`, a file of examples."""
    of_runs = (name for name in names if name.startswith(LABELS))
    return {name: _examples(find_run(name.removeprefix(LABELS))) for name in of_runs}


def _examples(run: Run) -> bytes:
    if run.status != Status.FINISHED or not (labels := by_place(recorded_labels(run))):
        raise AssayError(f"scorer.calibration: run {run} is not a finished run with labels.")
    examples = []
    for pair in run.blindpairs.all():
        if lead := lead_of(labels[pair.position, pair.repeat]):
            left_is_better = (lead > 0) == pair.candidate_is_left
            better, worse = (pair.left, pair.right) if left_is_better else (pair.right, pair.left)
            example = Example(task=pair.input, better=better, worse=worse, labelled_in=run.id)
            examples.append(example.model_dump())
    return canonical(examples[:MOST_PAIRS]).encode()
