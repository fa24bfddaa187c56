"""Writing the protocol for a promptfoo suite, with its files and the models to register."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from labapp.console.promptfoo.prompts import ImportedPrompt, read_prompts
from labapp.console.promptfoo.suite import Suite, listed, read_document, with_references
from labapp.console.promptfoo.tests import ImportedCase, read_cases
from labapp.datasets.columns import Columns
from labapp.dialects.presets import PRESETS
from labapp.lifecycle.drafting import as_yaml
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.registry import USUAL_METHOD, WRITTEN_METHOD
from methods.core.request_settings import RequestSettings
from methods.core.settings import validate

PROVIDER = re.compile(r"(\w+):(?:(chat|messages|responses):)?(.+)")
SETTINGS = {*RequestSettings.model_fields, "max_completion_tokens", "max_output_tokens"}
FOR_REGISTERING = {"apiBaseUrl", "apiKey", "apiKeyEnvar"}
OTHER_NAMES = {"google": "gemini", "togetherai": "together"}
PROTOCOL, CASES, TOOLS = "protocol.yaml", "cases.jsonl", "tools.json"
CARRIED = {"description", "prompts", "providers", "targets", "tests", "defaultTest", "scenarios"}
NO_PART_OF_A_SCORE = {"assertionTemplates", "outputPath", "sharing", "tags", "metadata", "$schema"}
SHARES = {"train": 0.4, "validation": 0.2, "heldout": 0.4}
CALLS_A_CASE, CALLS_A_RUBRIC = 10, 40


@dataclass(frozen=True)
class Target:
    name: str
    command: str = ""
    """The one that registers it."""
    request: dict[str, Json] = field(default_factory=dict)
    tools: Json = None


def read_targets(written: Json, suite: Suite) -> list[Target]:
    targets = []
    for number, entry in enumerate(listed(written), 1):
        with suite.or_lose(place := f"provider {number}"):
            targets += [_target(each, suite, place) for each in listed(suite.value(entry))]
    return targets


def _target(entry: Json, suite: Suite, place: str) -> Target:
    if isinstance(entry, str):
        entry = {"id": entry}
    elif "id" not in entry:
        [(name, inner)] = entry.items()
        entry = {**inner, "id": name}
    if not (found := PROVIDER.fullmatch(entry["id"])) or "://" in entry["id"]:
        raise AssayError("it is no model. Register it as an application, to be the target")
    provider, api, model = found.groups()
    config, name = entry.get("config") or {}, re.sub(r"[^\w.-]+", "-", model).strip("-.")
    for key in sorted(
        (entry.keys() - {"id", "label", "config"})
        | (config.keys() - SETTINGS - FOR_REGISTERING - {"tools"})
    ):
        suite.lose(f"`{key}` is not used", place)
    request: dict[str, Json] = {}
    for key in sorted(config.keys() & SETTINGS):
        with suite.or_lose(place):
            request |= validate(RequestSettings, {key: suite.value(config[key])}).written()
    words = [f"{OTHER_NAMES.get(provider, provider)}/{model}"]
    if "apiBaseUrl" in config or OTHER_NAMES.get(provider, provider) not in PRESETS:
        words = ["--base-url", str(config.get("apiBaseUrl", "URL")), "--model", model]
    words += ["--api-key-env", str(config["apiKeyEnvar"])] if "apiKeyEnvar" in config else []
    words += ["--api", api] if api in ("responses", "messages") else []
    tools = [tool for each in listed(config.get("tools")) for tool in listed(suite.value(each))]
    return Target(name, shlex.join(["assay", "model", "add", name, *words]), request, tools)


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
    cases = read_cases(config, suite)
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
        return [turn["role"] for turn in turns], set(filter(prompt.uses, names))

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
            **({"template": "jinja"} if any(each.has_logic for each in prompts) else {}),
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
    """The variable that holds most of what differs between the cases."""
    names = [n for n in cases[0].variables if prompt.uses(n)]
    names = [n for n in names if all(case.variables.get(n, "").strip() for case in cases)]
    if not names:
        raise AssayError("There is no input: the first prompt has no variable that all tests fill.")
    return max(
        names, key=lambda n: (n == "input", sum(map(len, {case.variables[n] for case in cases})))
    )
