"""Columns that are sent to the model, and that give the expected answer away."""

from collections import defaultdict
from collections.abc import Sequence

from labapp.datasets.splits import Splits
from methods.core.cases import normalise
from methods.core.errors import AssayError
from methods.core.scoring.answers import acceptable_answers

COPIED, OFTEN = 0.95, 0.5
FEWEST_CASES = 5


def check_giveaways(splits: Splits) -> list[str]:
    """Refuse a column that copies the answer, and warn of one that often has it."""
    warnings = {}
    for split, cases in splits.items():
        columns: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for case in cases:
            sent = {f"{{{{{name}}}}}": text for name, text in case.variables.items()}
            for name, text in {"The context": case.context, **sent}.items():
                # An answer may well repeat the input, as in a task of correcting it.
                if text != case.input and case.expected.strip():
                    columns[name].append((normalise(text), normalise(case.expected)))
        for name, rows in columns.items():
            share = _copies(rows) / len(cases) if len(cases) >= FEWEST_CASES else 0
            found = f"{name} repeats the expected answer in {share:.0%} of the {split} cases"
            if share >= COPIED:
                raise AssayError(f"{found}, so a model need only copy it. Leave that column out.")
            if share >= OFTEN:
                warnings[name] = f"{found}. Make sure that the application has it when it asks."
    return list(warnings.values())


def _copies(rows: Sequence[tuple[str, str]]) -> int:
    """The most rows that hold their answer bare, or in the same words, such as "Label: …"."""
    frames: dict[str, list[str]] = defaultdict(list)
    for text, expected in rows:
        for answer in acceptable_answers(expected) if text != expected else [expected]:
            if answer in text:
                frames[text.replace(answer, "", 1)].append(answer)
                break
    # A list of the options holds every answer, and is one frame for each.
    return max(
        (len(each) for frame, each in frames.items() if not frame or len(set(each)) > 1), default=0
    )
