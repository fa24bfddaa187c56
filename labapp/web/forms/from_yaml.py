"""Filling in the new-run form from a protocol, with nothing lost."""

from collections.abc import Iterable
from copy import deepcopy

from labapp.lifecycle.drafting import as_yaml
from labapp.protocols.schema import read_protocol_keys
from labapp.web.forms.documents import Document, at, comments_in, remove
from labapp.web.forms.goals import goal_of
from labapp.web.forms.new_run import NewRunForm, in_full
from methods.core.cases import SPLITS
from methods.core.registry import MEASURING_METHOD, WRITTEN_METHOD
from methods.core.roles import OPTIMIZER, USER

Values = dict[str, str]
DECIDING = (("method",), ("repo", "scorer", "task", "dataset", "data-protocol"), ("paths",))
"""Each of these decides which further fields there are, or where a text belongs."""


def form_of(source: str) -> NewRunForm:
    rest = in_full(read_protocol_keys(source))
    values = {"goal": goal_of(rest), **_file_names(rest)}
    if rest.get("method") in (WRITTEN_METHOD, MEASURING_METHOD):  # The goal says it.
        del rest["method"]
    if values["goal"] == "agent":
        remove(rest, ("task", "name"))
    for names in DECIDING:
        values |= _take(NewRunForm(values), rest, names)
    values |= _take_guardrails(values, rest)
    form = NewRunForm(values)
    values |= _take(form, rest, form.settings)
    if "tools_text" in values:
        remove(rest, ("baseline", "tools"))
    values["rest"] = comments_in(source) + (as_yaml(rest) if rest else "")
    # What the goal would fill in is left to it, so that it follows a change of model or goal.
    shares = [f"data-split-{split}" for split in SPLITS]
    for filled in (["question"], [f"models-{OPTIMIZER}"], [f"models-{USER}"], shares):
        without = {name: value for name, value in values.items() if name not in filled}
        if without != values and _document(without) == _document(values):
            values = without
    return NewRunForm(values, submitted=False)


def _take(form: NewRunForm, rest: Document, names: Iterable[str]) -> Values:
    """Move out of `rest` each value that its field can hold exactly."""
    taken = {}
    for name in filter(form.settings.__contains__, names):
        if name == "tools_text" and "tools_name" not in form.values:
            continue
        value = at(rest, path := form.path(name))
        if value is not None and (text := form.settings[name].spelled(value)):
            taken[name] = text
            remove(rest, path)
    return taken


def _take_guardrails(values: Values, rest: Document) -> Values:
    """All or none, since they are one list."""
    rows = rest.get("guardrails")
    if not isinstance(rows, list) or not all(at(row, ("check",)) for row in rows):
        return {}
    left = {"guardrails": {str(number): deepcopy(row) for number, row in enumerate(rows)}}
    form = NewRunForm(values | {f"guardrails-{len(rows) - 1}-check": "the last"})
    taken = _take(form, left, form.settings)
    if left:
        return {}
    del rest["guardrails"]
    return taken


def _file_names(document: Document) -> Values:
    """Those of the first pasted prompt, and of the pasted tools."""
    texts, tools = at(document, ("baseline", "text")), at(document, ("baseline", "tools"))
    if not isinstance(texts, dict):
        return {}
    names = {"file_name": next((n for n in texts if isinstance(n, str) and n != tools), "")}
    return names | ({"tools_name": tools} if isinstance(tools, str) and tools in texts else {})


def _document(values: Values) -> object:
    form = NewRunForm(values)
    return form.document() if form.is_valid() else form
