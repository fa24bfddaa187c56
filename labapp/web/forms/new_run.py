"""The new-run form, which is a protocol seen another way. All checking is done on the protocol.

A field holds one key. What no field holds stays as YAML in the field `rest`, and the goal fills in
what neither says.
"""

import re
from contextlib import suppress
from copy import deepcopy
from typing import Any

from django import forms
from django.core.paginator import Paginator

from labapp.catalog.models import find_repository, listed_models
from labapp.catalog.prompts import PAGE, likely_prompts, matching
from labapp.lifecycle.drafting import as_yaml
from labapp.protocols.bundles import load_baseline
from labapp.protocols.schema import Baseline, Protocol
from labapp.protocols.sources import Sources
from labapp.web.advice import for_a_page
from labapp.web.forms import run_fields
from labapp.web.forms.documents import (
    Document,
    Path,
    at,
    clashes,
    comments_in,
    merged,
    put,
)
from labapp.web.forms.goals import GOALS, USUAL_CALLS, USUAL_DOLLARS, goal_of
from labapp.web.forms.run_fields import REDRAWS, installed, key_of, path_of
from labapp.web.forms.settings_fields import NamesField, TextField, YamlField, lines
from labapp.web.setting_names import help_of, label_of
from methods.core.errors import AssayError
from methods.core.framework.optional import TestsWritten
from methods.core.registry import (
    CONVERSATION_TASK,
    MEASURING_METHOD,
    WRITTEN_METHOD,
)
from methods.core.roles import OPTIMIZER, TARGET
from methods.core.settings import validate
from methods.core.wording import first_few

PASTED_FILE, PASTED_TOOLS = "prompt.md", "tools.json"
CASES_FROM = ("file", "heldout", "dataset", "protocol")
MOST_GUARDRAILS = 50
TICK_OR_WRITE = "Tick a prompt above, or write its path here."
LEADING = (
    *("repo", "search", "page", "found", "paths", "text", "tools", "tools_text", "draft"),
    *("dataset", "data-file", "target", "other_models", "budget-usd", "scorer"),
)
IF_ASKED = {name for goal in GOALS.values() for name in goal.asks}
FOLDS = {
    "Title and method": ("question", "method", "options-"),
    "Variables, tools and files": ("baseline-", "tools", "draft", "candidate-ref", "candidate-wh"),
    "Request settings": ("request-",),
    "Task": ("task",),
    "Columns": ("data-columns",),
    "Unanswered and repeated cases": ("data-unanswered", "data-duplicates", "data-similar"),
    "Reading and splitting the cases": ("data-",),
    "Scorer options": ("scorer",),
    "Other models": ("models-", "candidate-model"),
    "Limits": ("budget-",),
    "What counts as better": ("decision-", "aa", "stop_after", "seed", "reuse"),
    "Guardrails": ("guardrails-",),
    "Other settings, in YAML": ("rest",),
}
OWN = ("goal", "rest", "search", "page", "found", "file_name", "tools_name")
"""The fields that are no key of a protocol."""
HELP = {
    "tools_text": "A JSON list of function definitions, with their descriptions.",
    "budget-usd": f"With no limit given it is ${USUAL_DOLLARS}, or {USUAL_CALLS:,} calls of a "
    "model that has no prices.",
}


class NewRunForm(forms.Form):
    def __init__(self, values: dict[str, Any], submitted: bool = True) -> None:
        self.models = list(listed_models().values_list("name", flat=True))
        self.values = values = {"goal": goal_of({"method": values.get("method")}), **values}
        super().__init__(values if submitted else None, initial=values, label_suffix="")
        self.goal = GOALS.get(values["goal"], GOALS["improve"])
        self.is_agent = self.goal.converses
        self.chosen = self.goal.method or values.get("method", "")
        method = installed("method", self.chosen)
        self.has_cases = not method or bool(method.model_construct().splits())
        fields = run_fields.common_fields(method)
        if not self.goal.method:
            offer = "None: test it as it is" if self.is_agent else "Let Assay choose"
            fields["method"] = run_fields.method_choice(offer)
        if method:
            fields |= run_fields.settings_of(method, "options")
        if self.has_cases:
            takes_draft = issubclass(method, TestsWritten) if method else self.is_agent
            fields |= self._experiment_fields(takes_draft)
        for name, field in fields.items():
            field.label = label_of(key_of(name))
            field.help_text = HELP.get(name) or help_of(key_of(name)) or field.help_text
        self.settings = fields
        self.fields = {**fields, **self._likely_prompts()}
        self.fields["rest"] = YamlField(
            label="Other settings", widget=lines(6), help_text="What the form has no field for."
        )
        if self.is_agent and "draft" in fields:
            fields["draft"].help_text = "The whole text. Leave it empty to measure today's."
        if self.is_agent and "data-file" in fields:
            fields["data-file"].help_text = "JSON Lines, with a scenario as input, and checks."

    def _experiment_fields(self, takes_draft: bool) -> run_fields.Fields:
        given, in_repository = self.values.get, bool(self.values.get("repo"))
        fields = {"target": run_fields.model_field(), **run_fields.prompt_fields(in_repository)}
        if takes_draft and self.goal is not GOALS["model"]:
            fields |= run_fields.draft_fields(in_repository)
        if self.chosen != MEASURING_METHOD:
            # Under two names, so that a cheaper model is not left over for another goal.
            name = "other_models" if "other_models" in self.goal.asks else "candidate-model"
            fields[name] = run_fields.model_field(NamesField)
        task = CONVERSATION_TASK if self.is_agent else given("task", "")
        fields |= run_fields.task_fields(task, offers_choice=not self.is_agent)
        fields |= run_fields.case_fields(not (given("dataset") or given("data-protocol")))
        rows = range(MOST_GUARDRAILS)
        last = max((row for row in rows if given(f"guardrails-{row}-check")), default=-1)
        fields |= run_fields.scorer_fields(given("scorer", ""))
        return fields | run_fields.rule_fields(guardrails=last + 2)

    def _likely_prompts(self) -> dict[str, forms.Field]:
        found = []
        with suppress(AssayError):  # The plan says what is wrong with a repository.
            if "paths" in self.settings:
                found = likely_prompts(find_repository(self.values["repo"]).git)
        pages = Paginator(matching(found, self.values.get("search", "")), PAGE)
        shown = {each.address for each in pages.get_page(self.values.get("page"))}
        shown |= {*self.values.get("found", ())}
        fields: dict[str, forms.Field] = {}
        if len(found) > PAGE:
            typing = {**REDRAWS, "type": "search", "hx-trigger": "input delay:400ms"}
            fields["search"] = TextField(label="Search the prompts", widget=forms.TextInput(typing))
        if pages.num_pages > 1:
            numbers = [(n, f"{n} of {pages.num_pages}") for n in pages.page_range]
            fields["page"] = TextField(widget=forms.Select(REDRAWS, numbers))
        if found:
            fields["found"] = forms.MultipleChoiceField(
                label="Likely prompts",
                required=False,
                widget=forms.CheckboxSelectMultiple,
                choices=[
                    (p.address, f"{p.address} – {p.opening}") for p in found if p.address in shown
                ],
            )
        return fields

    # What the page shows

    def leading(self) -> list[forms.BoundField]:
        names = LEADING if self.has_cases else (f"models-{OPTIMIZER}", "budget-usd")
        folded = IF_ASKED - {*self.goal.asks} | ({"scorer"} if self.is_agent else set())
        fields = [self[name] for name in names if name in self.fields and name not in folded]
        # With nothing registered or saved yet, there is nothing to choose.
        return [f for f in fields if f.value() or not run_fields.has_one_choice(f.field)]

    def folds(self) -> list[tuple[str, list[forms.BoundField], bool]]:
        """Each with whether it is open, as it is when it holds a choice or an error."""
        leading = {field.name for field in self.leading()}
        others = [field for field in self if field.name not in leading]
        found: dict[str, list[forms.BoundField]] = {title: [] for title in FOLDS}
        for field in others:
            titles = (title for title, starts in FOLDS.items() if field.name.startswith(starts))
            if title := next(titles, ""):
                found[title].append(field)
        return [
            (title, fields, any(f.value() or f.errors for f in fields))
            for title, fields in found.items()
            if fields
        ]

    def hidden_values(self) -> list[tuple[str, str]]:
        """What was typed for another goal, method or scorer. It comes back with that."""
        known = (*Protocol.model_fields, *run_fields.KEYS, *OWN)
        return [
            (name, value)
            for name, given in self.values.items()
            if name not in (*self.fields, "goal") and name.partition("-")[0] in known
            for value in (given if isinstance(given, list) else [given])
            if value
        ]

    def carried(self) -> list[str]:
        """The keys in `rest`, to be named where they cannot be missed."""
        with suppress(forms.ValidationError):
            if isinstance(rest := self.fields["rest"].clean(self.values.get("rest")), dict):
                return [
                    f"{key}.{inner}" if inner else str(key)
                    for key, value in rest.items()
                    for inner in (value if isinstance(value, dict) and value else [""])
                ]
        return []

    def todays_text(self) -> str:
        """Of the prompt that the draft replaces."""
        if "paths" not in self.settings:
            return str(self.values.get("text", ""))
        if not (files := self._files()):
            raise AssayError(TICK_OR_WRITE)
        where = {"repo": self.values["repo"], "ref": self.values.get("baseline-ref") or None}
        bundle = load_baseline(validate(Baseline, where | {"files": files}), Sources(None))
        return bundle.text(bundle.prompts[0])

    def refuse(self, message: str) -> None:
        """Put each line of a refusal beside the field of the key that it starts with."""
        for line in re.split(r"\n(?=[a-z_][^ ]*: )", message):
            start, said = re.split(r"[ :]", line)[0], line
            name = self._field_of(start, line) if "." in start or f"{start}: " in line else None
            if name and line.startswith(f"{start}: "):
                said = line.removeprefix(f"{start}: ")
                if within := re.fullmatch(rf"{re.escape(key_of(name))}\.(\d+)\.?(\w*)", start):
                    said = f"Item {int(within[1]) + 1}{within[2] and ', '}{within[2]}: {said}"
            # A sentence may start with a file's name, which keeps its case.
            self.add_error(name, re.sub(r"^[a-z]+ ", lambda w: w[0].title(), for_a_page(said)))

    def _field_of(self, key: str, line: str) -> str | None:
        """The one that holds that key. Of a section's, one that the line names, or the first."""
        keys = {key_of(name): name for name in self.settings}
        holding = [each for each in keys if f"{key}.".startswith(f"{each}.")]
        inside = [each for each in keys if each.startswith(f"{key}.")]
        inside.sort(key=lambda each: f"`{each.rpartition('.')[2]}" not in line)
        return keys.get(max(holding, key=len, default=next(iter(inside), "")))

    # From the form to a protocol

    def path(self, name: str) -> Path:
        """A text's key is the name of its file."""
        pasted = self.values.get("file_name") or PASTED_FILE
        if name == "draft":
            return ("candidate", "text", next(iter(self._files()), pasted))
        if name == "tools_text":
            return ("baseline", "text", self.values.get("tools_name") or PASTED_TOOLS)
        return ("baseline", "text", pasted) if name == "text" else path_of(name)

    def _files(self) -> list[str]:
        if "paths" not in self.settings:
            return []
        typed = map(str.strip, self.values.get("paths", "").split("\n"))
        ticked = self.values.get("found", ()) if "found" in self.fields else ()
        return list(dict.fromkeys(filter(None, [*ticked, *typed])))

    def _typed(self) -> Document:
        typed: Document = {}
        given = self.cleaned_data | {"paths": self._files() or None}
        for name in self.settings:
            if given.get(name) not in (None, ""):
                put(typed, self.path(name), given[name])
        if given.get("tools_text"):
            put(typed, ("baseline", "tools"), self.path("tools_text")[-1])
        if self.is_agent and self.has_cases:
            put(typed, ("task", "name"), CONVERSATION_TASK)
        if "guardrails" in typed:
            typed["guardrails"] = list(typed["guardrails"].values())
        return typed

    def clean(self) -> None:
        rest = self.cleaned_data.get("rest")
        if not isinstance(rest, dict | None):
            self.add_error("rest", "Write keys with their values, as in a protocol file.")
        elif twice := [".".join(path) for path in clashes(self._typed(), in_full(rest or {}))]:
            self.add_error("rest", f"A field above also sets {first_few(twice)}. Keep one of them.")

    def document(self) -> Document:
        said = merged(self._typed(), in_full(self.cleaned_data["rest"] or {}))
        whole: Document = merged(
            said, self.goal.fills_in(said, self.chosen, self.values.get("target", ""))
        )
        for key in ("scorer", "task"):
            if isinstance(whole.get(key), dict) and set(whole[key]) == {"name"}:
                whole[key] = whole[key]["name"]
        if isinstance(others := at(whole, ("candidate", "model")), list) and len(others) == 1:
            whole["candidate"]["model"] = others[0]
        return {key: whole[key] for key in Protocol.model_fields if key in whole} | whole

    def protocol(self, document: Document | None = None) -> str:
        rest = self.values.get("rest", "").replace("\r\n", "\n")
        return comments_in(rest) + as_yaml(document or self.document())

    def is_complete(self) -> bool:
        """Enough for a plan. Less will do for the YAML."""
        document = self.document()
        needs = {
            "text": at(document, ("baseline", "text")) or at(document, ("baseline", "dir")),
            "paths": at(document, ("baseline", "files")) or at(document, ("baseline", "tools")),
            "data-file": any(at(document, ("data", key)) for key in CASES_FROM),
            "target": at(document, ("models", TARGET)),
        }
        if self.goal.method == WRITTEN_METHOD:
            needs[self.goal.asks[0]] = document.get("candidate") or document.get("options")
        for name in self.settings.keys() & needs:
            if not needs[name]:
                can_tick = name == "paths" and "found" in self.fields
                self.add_error(name, TICK_OR_WRITE if can_tick else "This is needed.")
        return not self.errors


def in_full(document: Document) -> Document:
    """Without the short ways to write a key."""
    document = deepcopy(document)
    for key in ("scorer", "task"):
        if isinstance(document.get(key), str):
            document[key] = {"name": document[key]}
    if isinstance(other := at(document, ("candidate", "model")), str):
        document["candidate"]["model"] = [other]
    return document
