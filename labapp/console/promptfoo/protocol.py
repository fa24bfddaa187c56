"""Writing the protocol for a promptfoo suite, with its files and the models to register."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from labapp.console.promptfoo.prompts import LIST_OF_TURNS, ImportedPrompt, for_cases, read_prompts
from labapp.console.promptfoo.providers import Target, read_targets
from labapp.console.promptfoo.suite import Suite, read_document, with_references
from labapp.console.promptfoo.tests import ImportedCase, read_cases
from labapp.datasets.columns import Columns
from labapp.lifecycle.drafting import as_yaml
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.registry import USUAL_METHOD, WRITTEN_METHOD

PROTOCOL, CASES, TOOLS = "protocol.yaml", "cases.jsonl", "tools.json"
CARRIED = {"description", "prompts", "providers", "targets", "tests", "defaultTest", "scenarios"}
NO_PART_OF_A_SCORE = {"assertionTemplates", "outputPath", "sharing", "tags", "metadata", "$schema"}
SHARES = {"train": 0.4, "validation": 0.2, "heldout": 0.4}
CALLS_A_CASE, CALLS_A_RUBRIC = 10, 40


@dataclass(frozen=True)
class Imported:
    files: Mapping[str, str]
    cases: Sequence[ImportedCase]
    targets: Sequence[Target]
    """Those that the protocol names."""
    losses: Sequence[str]


def import_suite(path: Path) -> Imported:
    if path.suffix not in (".yaml", ".yml", ".json"):
        raise AssayError(f"{path.name} is not YAML or JSON, and a suite's code is not run.")
    if not isinstance(config := read_document(path), dict):
        raise AssayError(f"{path.name} is no promptfoo suite: it has no `prompts` and `tests`.")
    try:
        return _imported(with_references(config), Suite(path.absolute().parent))
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise AssayError(
            f"{path.name} is not shaped as promptfoo's documentation has it ({error!r}). "
            "`promptfoo validate` says where."
        ) from None


def _imported(config: Mapping[str, Json], suite: Suite) -> Imported:
    for key in sorted(config.keys() - CARRIED - NO_PART_OF_A_SCORE):
        suite.lose("it is not used", f"`{key}`")
    prompts = read_prompts(config.get("prompts"), suite)
    targets = read_targets(config.get("providers") or config.get("targets"), suite)
    prompts, cases = for_cases(prompts, read_cases(config, suite), suite)
    for what, found in (("prompt", prompts), ("test", cases)):
        if not found:
            raise AssayError("\n".join([f"No {what} can be carried over.", *suite.losses()]))
    prompts, targets = _compared(prompts, targets or [Target("MODEL")], cases, suite)
    files = {
        f"{side}/{each.name}": each.text
        for side, each in zip(("baseline", "candidate"), prompts, strict=False)
    }
    files[CASES] = "".join(json.dumps(_row(case), ensure_ascii=False) + "\n" for case in cases)
    if tools := targets[0].tools:
        files[f"baseline/{TOOLS}"] = json.dumps(tools, indent=2, ensure_ascii=False) + "\n"
    question = str(config.get("description") or "Can this prompt do better?")
    protocol = {"question": question, **_protocol(prompts, targets, cases)}
    if losses := suite.losses():
        protocol["not_carried_over"] = [{"what": loss, "acknowledged": False} for loss in losses]
    files[PROTOCOL] = as_yaml(protocol)
    return Imported(files, cases, targets, losses)


def _compared(
    prompts: Sequence[ImportedPrompt],
    targets: Sequence[Target],
    cases: Sequence[ImportedCase],
    suite: Suite,
) -> tuple[list[ImportedPrompt], list[Target]]:
    """A run asks one question: of two prompts if it can, or else of two models."""
    names = {name for case in cases for name in case.variables}

    def shape(prompt: ImportedPrompt) -> object:
        turns = json.loads(prompt.text) if prompt.name.endswith(".json") else []
        return prompt.name, [turn["role"] for turn in turns], set(filter(prompt.uses, names))

    first, *others = prompts
    rivals = [each for each in others if shape(each) == shape(first) and each != first][:1]
    models = [t for t in targets[1:] if t.name != targets[0].name and not rivals][:1]
    for number, prompt in enumerate(others, 2):
        if prompt not in rivals:
            why = "a run compares two, which must have the same variables and turns"
            suite.lose(f"left out: {why}", f"prompt {number}")
    for target in targets[1:]:
        if target not in models:
            suite.lose("left out: a run compares two prompts, or else two models", target.name)
        elif (target.request, target.tools) != (targets[0].request, targets[0].tools):
            suite.lose(f"it is sent the settings of {targets[0].name}", target.name)
    return [first, *rivals], [targets[0], *models]


def _row(case: ImportedCase) -> Json:
    return {**case.variables, "__test": case.test, "__checks": case.checks}


def _protocol(
    prompts: Sequence[ImportedPrompt], targets: Sequence[Target], cases: Sequence[ImportedCase]
) -> dict[str, Json]:
    target, rubrics = targets[0], sum("rubric" in check for case in cases for check in case.checks)
    candidate = (
        {"dir": "candidate"} if prompts[1:] else {"model": targets[1].name} if targets[1:] else None
    )
    # A variable named like a part, such as `id` or `context`, is only a variable.
    columns = dict.fromkeys(
        Columns.model_fields.keys() & {n.lower() for c in cases for n in c.variables}, ""
    )
    columns |= {"input": _input(prompts[0], cases), "expected": "__checks", "group": "__test"}
    parts = {
        "method": WRITTEN_METHOD if candidate else USUAL_METHOD,
        "models": {"target": target.name, "optimizer": target.name},
        "baseline": {
            "dir": "baseline",
            "files": [prompts[0].name],
            **({"template": "jinja"} if any(each.needs_jinja for each in prompts) else {}),
            **({"tools": TOOLS} if target.tools else {}),
        },
        "candidate": candidate,
        "request": target.request,
        "data": ({"heldout": CASES} if candidate else {"file": CASES, "split": SHARES})
        | {"columns": {"messages": "", **dict(sorted(columns.items()))}, "log": False},
        "scorer": {
            "name": "checks",
            "trim": False,
            "within_words": True,
            **({"judged": True} if rubrics else {}),
        },
        "budget": {"calls": 100 + CALLS_A_CASE * len(cases) + CALLS_A_RUBRIC * rubrics},
    }
    return {key: value for key, value in parts.items() if value}


def _input(prompt: ImportedPrompt, cases: Sequence[ImportedCase]) -> str:
    """The variable that holds most of what differs between the cases, other than earlier turns."""
    names = [n for n in cases[0].variables if prompt.uses(n)]
    names = [n for n in names if all(case.variables.get(n, "").strip() for case in cases)]
    if not names:
        raise AssayError("There is no input: the first prompt has no variable that all tests fill.")

    def rank(name: str) -> tuple[bool, bool, int]:
        cells = {case.variables[name] for case in cases}
        return name == "input", not any(map(LIST_OF_TURNS.match, cells)), sum(map(len, cells))

    return max(names, key=rank)
