from typing import Any

from django import forms

from labapp.datasets.columns import Columns
from labapp.datasets.models import Version
from labapp.datasets.reading import GZIP, SUFFIXES, Reading
from labapp.datasets.splits import Ratios
from labapp.datasets.table import Table
from methods.core.cases import SPLITS
from methods.core.settings import validate

PARTS = {
    "input": "What the model is given.",
    "messages": "Or a conversation, sent as turns.",
    "image": "Paths in the zip, or data URLs.",
    "tools": "Each case's own, if any.",
    "expected": "The right answer, or checks. It can be added later.",
    "context": "Extra input, if any.",
    "id": "Else the row's number.",
    "group": "Related cases stay in one split.",
    "weight": "How much the case counts.",
    "slice": "Classes to report apart. Else the answers.",
}


class UploadForm(forms.Form):
    file = forms.FileField(
        widget=forms.FileInput({"accept": ",".join([*SUFFIXES, GZIP])}),
        help_text="CSV, TSV, TXT, JSON, JSONL, XLSX or Parquet, gzipped or not, up to 200 MB. "
        "It may be a request log, OpenTelemetry traces or a Langfuse export. "
        "For images, zip their folder, with the table if there is one.",
    )
    name = forms.CharField(
        required=False, help_text="Else the file's name. A name in use gets a new version."
    )


class SplitForm(forms.Form):
    train = forms.FloatField(label="Train %", initial=40, min_value=0, max_value=100)
    validation = forms.FloatField(label="Validation %", initial=20, min_value=0, max_value=100)
    heldout = forms.FloatField(label="Held-out %", initial=40, min_value=0.01, max_value=100)
    seed = forms.IntegerField(label="Split seed", initial=0)

    def __init__(self, data: Any, table: Table) -> None:
        super().__init__(data)
        self.table, guesses = table, Columns().candidates(table)
        for part, help_text in PARTS.items():
            self.fields[part] = forms.ChoiceField(
                choices=[("", "None"), *((column, column) for column in table.columns)],
                required=False,
                initial=guesses[part][0] if len(guesses[part]) == 1 else "",
                help_text=help_text,
            )

    def clean(self) -> None:
        shares = [self.cleaned_data.get(split) for split in SPLITS]
        if None not in shares and abs((total := sum(filter(None, shares))) - 100) > 1.1:
            self.add_error("heldout", f"The three shares add up to {total:g}%. Make that 100%.")

    def settings(self) -> tuple[Columns, Ratios]:
        data = self.cleaned_data
        shares = {split: data[split] / 100 for split in SPLITS}
        columns = Columns(**{part: data[part] for part in PARTS})
        return columns, validate(Ratios, {**shares, "seed": data["seed"]}, "The split")


class SplitAgainForm(SplitForm):
    """Of a version's columns, only the group's can change."""

    def __init__(self, data: Any, table: Table, version: Version) -> None:
        super().__init__(data, table)
        shares: dict[str, str] = {split: f"{100 * version.ratios[split]:g}" for split in SPLITS}
        self.initial = {**shares, "seed": version.ratios["seed"]}
        for part in PARTS:
            self.initial[part] = version.reading["columns"].get(part, "")
            self.fields[part].disabled = part != "group"


def _setting(placeholder: str, help_text: str = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": placeholder})
    return forms.CharField(required=False, widget=widget, help_text=help_text)


def _choice(label: str, *choices: tuple[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices=choices)


class ReadingForm(forms.Form):
    """It only gathers text. Reading does the checking."""

    sample = _setting("All", "How many of a log's requests to take.")
    sample_seed = _setting("0")
    with_prompt = _setting("Any", "A phrase of the system prompt, if a log has several.")
    log = _choice("Is it a log?", ("", "If it looks so"), ("true", "Yes"), ("false", "No"))
    log.help_text = "In a log, what differs between system prompts becomes the context."
    header_row = _setting("Found", "From 1. With 0 there is no header.")
    separator = _setting("Found", "One character, or tab.")
    encoding = _setting("utf-8")
    sheet = _setting("")
    system_turns = _choice("System turns", ("", "Leave out"), ("keep", "Send each whole"))
    similar = _choice("Similar cases", ("", "Count as one"), ("separate", "Count each"))
    similar.help_text = "Those that differ only in numbers, ids or punctuation."

    def reading(self) -> Reading:
        given = {name: value for name in self.fields if (value := self.data.get(name))}
        return validate(Reading, given)
