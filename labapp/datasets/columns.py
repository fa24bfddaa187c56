"""Which column of a table holds what."""

import json
import re
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from methods.core.errors import AssayError
from methods.core.wording import first_few, suggest

USUAL: Mapping[str, tuple[str, ...]] = {
    "input": ("input", "question", "query", "prompt"),
    "expected": ("expected", "expected_output", "answer", "target", "label"),
    "context": ("context",),
    "id": ("id",),
    "group": ("group",),
    "weight": ("weight",),
    "slice": ("slice",),
}
MEANING = {"input": "inputs", "expected": "expected answers"}


def folded(name: str) -> str:
    return "_".join(name.casefold().split())


class Columns(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """Column names by their part. One left out is found by its usual names; "" means none."""

    input: str | None = None
    expected: str | None = None
    context: str | None = None
    id: str | None = None
    group: str | None = None
    weight: str | None = None
    slice: str | None = None

    def is_header(self, cells: Sequence[str]) -> bool:
        names = {folded(cell) for cell in cells if len(cell) < 200}
        inputs = [self.input] if self.input else [*USUAL["input"], self.context or "context"]
        answers = [self.expected] if self.expected else USUAL["expected"]
        return all(names & set(map(folded, wanted)) for wanted in (inputs, answers))

    def candidates(self, columns: Sequence[str]) -> dict[str, list[str]]:
        """For each part, the columns that could play it."""
        chosen = {part: folded(name) for part, name in self if name is not None}
        found = {
            part: [
                column
                for column in columns
                if folded(column) == chosen.get(part)
                or (part not in chosen and folded(column) in set(usual) - set(chosen.values()))
            ]
            for part, usual in USUAL.items()
        }
        if not found["input"] and not self.input:
            found["input"], found["context"] = found["context"], []
        return found

    def resolve(self, file: str, columns: Sequence[str]) -> dict[str, str]:
        """The table's own name for each part that it has."""
        found = self.candidates(columns)
        for part, name in self:
            if name and not found[part] and (part != "context" or self.input):
                raise AssayError(f"{file} has no column {name!r}. {suggest(name, columns)}")
        for part, meaning in MEANING.items():
            if len(found[part]) != 1:
                usual = first_few(USUAL[part])
                problem = (
                    f"has more than one column that could hold the {meaning}: "
                    + " and ".join(found[part])
                    if found[part]
                    else f"has no column of {meaning} under a usual name ({usual})"
                )
                raise AssayError(
                    f"{file} {problem}. Its columns are: {first_few(columns, 30)}. Say which is "
                    f"which under `data` in the protocol:\n  {_example_line(found, columns)}"
                )
        if found["input"] == found["expected"]:
            raise AssayError(f"{file}: the input and the expected answer are the same column.")
        if found["context"] == found["expected"]:
            raise AssayError(f"{file}: the context would show the model the expected answer.")
        return {part: names[0] for part, names in found.items() if names}


def _example_line(found: Mapping[str, Sequence[str]], columns: Sequence[str]) -> str:
    taken = {name for names in found.values() for name in names}
    spare = (column for column in columns if column not in taken)
    guesses = {part: (found[part] or [next(spare, "COLUMN")])[0] for part in MEANING}
    parts = (
        f"{part}: {name if re.fullmatch(r'[A-Za-z_]+', name) else json.dumps(name)}"
        for part, name in guesses.items()
    )
    return f"columns: {{{', '.join(parts)}}}"
