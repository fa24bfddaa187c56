"""Which column of a table holds what."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import chain

from pydantic import BaseModel

from labapp.datasets.grid import NO_HEADER
from labapp.datasets.images import NAMES_AN_IMAGE
from labapp.datasets.table import Table
from labapp.datasets.turns import LIST_OF_TURNS
from methods.core.errors import AssayError
from methods.core.wording import first_few, suggest

SESSIONS = ("conversation", "session", "thread", "chat")
USUAL: Mapping[str, tuple[str, ...]] = {
    "input": ("input", "question", "query", "prompt"),
    "expected": ("expected", "expected_output", "answer", "target", "label"),
    "context": ("context",),
    "id": ("id",),
    "group": ("group", *(f"{of}{end}" for of in SESSIONS for end in ("_id", "id", "-id", ".id"))),
    "weight": (),  # Only by name, since a column called so may hold kilograms.
    "slice": ("slice",),
    "messages": ("messages",),
    "image": ("image", "images"),
}
MEANING = {"input": "inputs", "expected": "expected answers"}
LOOKS = {"messages": LIST_OF_TURNS, "image": NAMES_AN_IMAGE}
"""A column with one of these names may hold something else, so its cells must look the part."""
CHECKS = "checks"
"""Stands in for the expected answers, where there are none."""
ADDED_PARTS = ("slice", "messages", "image")
"""Since the first release. A version's hash has them only when they are used."""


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
    messages: str | None = None
    image: str | None = None

    def likeness(self, cells: Sequence[str]) -> float:
        """1 for a header that names the inputs and the answers, and a half for one of them."""
        names = {folded(cell) for cell in cells if len(cell) < 200}
        others = (self.context or "context", self.messages or "messages", self.image or "image")
        wanted = [[self.input] if self.input else [*USUAL["input"], *others]]
        if self.expected != "":
            wanted.append([self.expected] if self.expected else [*USUAL["expected"], CHECKS])
        return sum(bool(names & set(map(folded, each))) for each in wanted) / len(wanted)

    def possible_names(self) -> set[str]:
        """Folded. No column with another name can play a part."""
        return {CHECKS, *chain(*USUAL.values()), *(folded(name) for _, name in self if name)}

    def candidates(self, table: Table) -> dict[str, list[str]]:
        """For each part, the columns that could play it."""
        columns = table.columns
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
        found["group"].sort(key=lambda column: folded(column) != "group")
        if self.messages is None:
            # The column of inputs may hold conversations, and theirs may hold the answers too.
            named = [column for column in columns if folded(column) in USUAL["messages"]]
            own = named if chosen.get("expected") in USUAL["messages"] else found["messages"]
            found["messages"] = [*own, *found["input"]]
        for part, looks in LOOKS.items():
            if part not in chosen:
                found[part] = [c for c in found[part] if any(map(looks.match, table.filled(c)))][:1]
        found["input"] = [column for column in found["input"] if column not in found["messages"]]
        if not (found["input"] or found["messages"] or found["image"] or self.input):
            found["input"], found["context"] = found["context"], []
        if not found["expected"] and self.expected is None:
            found["expected"] = [column for column in columns if folded(column) == CHECKS]
        return found

    def resolve(self, table: Table, needs_answers: bool = False) -> dict[str, str]:
        """The table's own name for each part that it has."""
        file, columns, found = table.name, table.columns, self.candidates(table)
        spare = {
            "input": bool(found["messages"] or found["image"]),
            "expected": not needs_answers or self.expected == "",
        }
        for part, name in self:
            moved = (part == "input" and folded(name or "") in map(folded, found["messages"])) or (
                part == "context" and not self.input
            )
            if name and not found[part] and not moved:
                raise AssayError(f"{file} has no column {name!r}. {suggest(name, columns)}")
        for part, meaning in MEANING.items():
            if len(found[part]) > 1 or not (found[part] or spare[part]):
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
                    + (f"\n{NO_HEADER}" if table.header_row and not any(found.values()) else "")
                )
        if found["expected"] and found["input"] == found["expected"]:
            raise AssayError(f"{file}: the input and the expected answer are the same column.")
        if found["expected"] and found["expected"] in (found["context"], found["image"]):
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
