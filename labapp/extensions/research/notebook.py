"""The notebook: a campaign's steps, read as notes, code, output and plots."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet
from pydantic import TypeAdapter, ValidationError

from labapp.journal.models import Step
from labapp.runs.models import Run
from labapp.web.views.claims import PLOTS
from methods.core.canonical import Json
from methods.core.ledger.conditions import Requirement

MOST_PLOTS = 12
CONDITIONS = TypeAdapter(list[Requirement])


@dataclass
class Cell:
    key: str
    tool: str = ""
    """Empty for what the model said."""
    note: str = ""
    command: str = ""
    code: str = ""
    arguments: Sequence[tuple[str, str]] = ()
    """Those that are not shown as the note, the command or the code."""
    result: Json = None
    execution: Json = None
    search: Json = None

    @property
    def turn(self) -> str:
        return self.key.partition("/turn/")[2].partition("/")[0]

    @property
    def is_long(self) -> bool:
        """Whether its result reads better as a block than as a line."""
        output = (self.result or {}).get("output", "")
        return "\n" in output or len(output) > 300

    @property
    def files(self) -> list[tuple[str, str]]:
        return sorted((self.execution or {}).get("written", {}).items())

    @property
    def plots(self) -> list[tuple[str, str]]:
        return [file for file in self.files if file[0].lower().endswith(PLOTS)][:MOST_PLOTS]


def entries(run: Run) -> QuerySet[Step]:
    """Each tool call, and each reply that has words of its own or was of no use."""
    # A reply is stored as canonical JSON without its empty fields, so a key's presence tells.
    spoke = Q(result__regex=r'[{,]"(text|flaw)":')
    return run.steps.filter(Q(kind="tool") | Q(spoke, kind="call")).order_by("id")


def cells(run: Run, steps: Sequence[Step]) -> list[Cell]:
    parts = ("result", "run", "search")
    keys = [f"{step.key}/{part}" for step in steps for part in parts]
    found = dict(run.steps.filter(key__in=keys).values_list("key", "result"))
    made = []
    for step in steps:
        cell = _asked(step) if step.kind == "tool" else _said(step)
        cell.result, cell.execution, cell.search = (found.get(f"{step.key}/{p}") for p in parts)
        made.append(cell)
    return made


def _said(step: Step) -> Cell:
    flaw = step.result.get("flaw", "").replace("_", " ")
    return Cell(step.key, note=step.result.get("text", ""), command=flaw)


def _asked(step: Step) -> Cell:
    """The arguments are as the model wrote them, so none can be trusted to have its type."""
    given = step.request["arguments"]
    rest = dict(given) if isinstance(given, dict) else {"arguments": given}

    def take(name: str) -> str:
        return rest.pop(name) if isinstance(rest.get(name), str) else ""

    cell = Cell(step.key, step.request["name"] or "unnamed", take("note"))
    cell.code, cell.command = take("content") or take("program"), take("path")
    if isinstance(rest.get("argv"), list):
        words = [str(word) for word in rest.pop("argv")]
        if "-c" in words[:-1][:2] and cell.tool == "run_python":
            cell.code = words.pop(words.index("-c") + 1)
        cell.command = shlex.join(words)
    cell.arguments = [(name, _in_words(v)) for name, v in rest.items() if v not in (None, [], "")]
    return cell


def _in_words(value: Json) -> str:
    try:
        return "\n".join(map(str, CONDITIONS.validate_python(value)))
    except ValidationError:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
