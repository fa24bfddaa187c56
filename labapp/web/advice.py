"""Advice is written once, in the terms of a protocol file and the command line. A page rewords it.

That happens as it is shown, so it also holds for what old runs have stored. A message marks a key
by its dots, as in budget.usd, or by backticks, and a command by backticks.
"""

import re
from contextlib import suppress
from functools import cache, partial

from pydantic import BaseModel

from labapp.datasets.columns import Columns
from labapp.protocols.schema import Baseline, Data, Draft, Protocol
from labapp.web.setting_names import KINDS, NAMES, label_of, title_of
from methods.core.errors import AssayError
from methods.core.request_settings import RequestSettings
from methods.core.spend import Budget
from methods.core.stats.decision import Decision
from methods.core.stats.guardrails import Guardrail

MODEL_PAGE = "the model's page under Admin"
MODEL_FIELDS = {
    "base_url": "Base URL",
    "api_key_env": "Key variable",
    "api": "API",
    "seed": "Send seed",
    "json_schema": "JSON schema",
}
FLAG = r"--(?P<flag>[a-z-]+)(?P<value> [a-z\d](?:[^` ]*[^` .,])?)?"
PHRASES = {
    r",? or with `assay (labels|inbox edit) [^`]*`|, or `assay inbox edit [^`]*`": "",
    r" `assay init` writes one to copy\.": "",
    r"Add one with `[^`]*`, or in the browser": "Add one first",
    r"`assay runs` lists": "The Runs page lists",
    r"Use `assay inbox remove [^`]*`": "Remove it on its own page",
    r"and run `assay model edit [^`]*`": f"and choose its provider again on {MODEL_PAGE}",
    rf"with `assay model edit \S+ {FLAG}[^`]*`": f"on {MODEL_PAGE} (FIELD)",
    r"with `assay model edit [^`]*`": f"on {MODEL_PAGE}",
    rf"`assay model edit \S+ {FLAG}[^`]*`": f"FIELD on {MODEL_PAGE}",
    rf"(?<=called with ){FLAG}": "FIELD",
    r"(?<= )--(?P<flag>stream|concurrency)\b": "FIELD",
    r"`assay model check [^`]*`": f"“Save and check” on {MODEL_PAGE}",
    r"with `assay cap [^`]*`": "on the user's page under Admin",
    r"register it with --no-tools": f"turn “Tools” off on {MODEL_PAGE}",
    r"Register the model with --api (\S+?)\.": rf"Set “API” to \1 on {MODEL_PAGE}.",
    r" \(--base-url\)| \(`--log`, [^)]*\)": "",
    r"with --accept-personal-data, the box on its review page, .*? API": "tick the box for it",
    r"resume with --anyway": "get the verdict on the labelling page",
    r"resume with --excuse-failures": "press “Excuse the failed calls and resume”",
    r" \(`--system-turns keep`\)| --json has the other \S+\.": "",
    r"in its --folder": "in its “Folder”",
    r"--require (\S+)": r"The \1 check",
    r" \(`header_row: 0` under `data`\)": "",
    r" under `(data|columns)`( in the protocol)?": "",
    r":\n  columns: \{.*": " as the “Input column” and the “Expected column”.",
    r'write `expected: ""`, and ': "",
}
"""For what has no word-for-word equal. FIELD stands for the field of the flag that was found."""
SECTIONS: dict[str, type[BaseModel]] = {
    "": Protocol,
    "baseline.": Baseline,
    "candidate.": Draft,
    "data.": Data,
    "budget.": Budget,
    "decision.": Decision,
    "request.": RequestSettings,
}
KEY = r"(?:baseline|candidate|data|budget|decision|models|options|scorer|task|request)(?:\.\w+)+"
QUOTED = r"""(?<!\w)'[^'\n]*'(?!\w)|"[^"\n]*\""""
MARKED = re.compile(
    rf"`(?P<code>[^`\n]+)`|{QUOTED}|(?<![\w./-])(?P<key>{KEY})(?![\w/])|^(?P<place>[a-z_]+)(?=: )",
    re.MULTILINE,
)
YES_OR_NO = {"true": "yes", "false": "no"}


def for_a_page(message: str) -> str:
    """What stands in straight quotes is a user's or a model's text, and is left as it is."""
    for pattern, phrase in PHRASES.items():
        message = re.sub(pattern, partial(_phrase, phrase), message)
    return MARKED.sub(_reworded, message)


def _phrase(phrase: str, found: re.Match[str]) -> str:
    if "FIELD" not in phrase:
        return found.expand(phrase)
    flag, value = found["flag"].replace("-", "_"), found.groupdict().get("value") or ""
    name = flag.removeprefix("no_")
    value = " off" if name != flag else value.replace(" none", " empty")
    return phrase.replace("FIELD", f"“{MODEL_FIELDS.get(name) or label_of(name)}”{value}")


def _reworded(found: re.Match[str]) -> str:
    if code := found["code"]:
        key, _, value = code.partition(": ")
        if not (value and key in _labels()):
            return f"“{_labels().get(code) or _titles().get(code) or code}”"
        value = YES_OR_NO.get(value) or _titles().get(value) or value.strip("[]")
        return f"“{_labels()[key]}” set to “{value}”"
    key = found["key"] or found["place"] or ""
    label = label_of(key) if re.fullmatch(r"models\.[a-z]+", key) else _labels().get(key)
    return f"“{label}”" if label else found[0]


@cache
def _installed() -> list[tuple[str, str, type[BaseModel]]]:
    found = []
    for section, kinds in KINDS.items():
        for name in kinds:
            with suppress(AssayError):  # One that cannot be loaded gives no advice either.
                found.append((section, name, kinds[name]))
    return found


@cache
def _titles() -> dict[str, str]:
    return {name: title_of(name, kind) for _, name, kind in _installed()}


@cache
def _labels() -> dict[str, str]:
    """By each key in full, and by its last part where that is no word of the user's own files."""
    keys = [*NAMES, *(at + name for at, model in SECTIONS.items() for name in model.model_fields)]
    keys += [f"data.columns.{name}" for name in Columns.model_fields]
    keys += [f"guardrails.{name}" for name in Guardrail.model_fields]
    for section, _, kind in _installed():
        at = "options" if section == "method" else section
        keys += [f"{at}.{name}" for name in kind.model_fields]
    short = {key.rpartition(".")[2]: key for key in reversed(keys) if "columns." not in key}
    for word in ("name", "text", "file", "files", "model", "version", "pattern", *_titles()):
        short.pop(word, None)
    return {name: label_of(key) for name, key in (short | {key: key for key in keys}).items()}
