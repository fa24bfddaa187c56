"""The workbench's two forms: what to work on, and the draft."""

import json
import secrets
from typing import Any

from django import forms
from pydantic import TypeAdapter

from labapp.catalog.models import Repository, listed_models
from labapp.datasets.models import Version
from labapp.lifecycle.drafting import as_yaml
from labapp.lifecycle.rebasing import Texts
from labapp.lifecycle.tries import MOST_CASES, USUAL_CASES
from labapp.web.forms.new_run import PASTED_FILE
from labapp.web.forms.run_fields import CHOOSE_SCORER, VERSIONS_OFFERED, described
from methods.core.registry import WRITTEN_METHOD
from methods.core.scoring.base import Scorer

NAME_ALONE = {"name"}


class SetupForm(forms.Form):
    target = forms.ChoiceField(label="Model")
    dataset = forms.ChoiceField(label="Data set", help_text="Drafts meet only its training cases.")
    scorer = forms.ChoiceField(required=False)
    calls = forms.IntegerField(
        label="Most calls", initial=2000, min_value=1, help_text="For the run that proves a draft."
    )
    repo = forms.ChoiceField(label="Repository", required=False)
    path = forms.CharField(label="Its prompt", required=False, help_text="A path or an address.")
    text = forms.CharField(
        label="Or paste today's prompt",
        required=False,
        strip=False,
        widget=forms.Textarea({"class": "mono", "rows": 5}),
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        offered = {
            "target": listed_models().values_list("name", flat=True),
            "dataset": Version.objects.only("name", "sha256")[:VERSIONS_OFFERED],
            "repo": Repository.objects.values_list("name", flat=True),
        }
        for name, choices in offered.items():
            self.fields[name].choices = [(str(c), str(c)) for c in choices]  # type: ignore[attr-defined]
        self.fields["scorer"].choices = [CHOOSE_SCORER, *described("scorer", _needs_no_setting)]  # type: ignore[attr-defined]

    def clean(self) -> None:
        data = self.cleaned_data
        if bool(data.get("path") and data.get("repo")) == bool(data.get("text", "").strip()):
            self.add_error("text", "Either name a prompt in a repository, or paste one.")

    def protocol(self) -> str:
        data = self.cleaned_data
        pasted = {"text": {PASTED_FILE: data["text"].replace("\r\n", "\n")}}
        committed = {"repo": data["repo"], "files": [data["path"]]}
        return as_yaml(
            {
                "question": f"Is the new draft of {data['path'] or 'the prompt'} better?",
                "method": WRITTEN_METHOD,
                "models": {"target": data["target"]},
                "baseline": pasted if data["text"].strip() else committed,
                "data": {"dataset": data["dataset"]},
                **({"scorer": data["scorer"]} if data["scorer"] else {}),
                "budget": {"calls": data["calls"]},
            }
        )


def _needs_no_setting(scorer: type[Scorer]) -> bool:
    fields = scorer.model_fields
    return {name for name, field in fields.items() if field.is_required()} <= NAME_ALONE


class DraftForm(forms.Form):
    """It has a text box for each of the baseline's prompts, named after it."""

    PREFIX = "text:"

    protocol = forms.CharField(widget=forms.Textarea({"class": "mono", "rows": 14}))
    cases = forms.IntegerField(min_value=1, max_value=MOST_CASES)
    base = forms.CharField(widget=forms.HiddenInput)
    """The texts that the draft was made from, as JSON. Its edits are what differs from them."""
    key = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, values: dict[str, Any]) -> None:
        super().__init__(values)
        for name in [name for name in values if name.startswith(self.PREFIX)]:
            self.fields[name] = forms.CharField(
                label=name.removeprefix(self.PREFIX),
                required=False,
                strip=False,
                widget=forms.Textarea({"class": "mono", "rows": 12, "spellcheck": "false"}),
            )

    @classmethod
    def of(cls, protocol: str, base: Texts, draft: Texts, cases: int = USUAL_CASES) -> "DraftForm":
        texts = {cls.PREFIX + path: text for path, text in draft.items()}
        key = secrets.token_hex(16)  # So that a double click starts one run.
        values = {"protocol": protocol, "base": json.dumps(base), "cases": cases, "key": key}
        return cls(values | texts)

    def clean_base(self) -> Texts:
        try:
            return TypeAdapter(dict[str, str]).validate_json(self.cleaned_data["base"])
        except ValueError:
            raise forms.ValidationError(
                "This page is out of date. Copy your draft, and open the prompt again."
            ) from None

    def editors(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith(self.PREFIX)]

    def texts(self) -> dict[str, str]:
        typed = {str(field.label): self.cleaned_data[field.name] for field in self.editors()}
        return {path: text.replace("\r\n", "\n") for path, text in typed.items()}
