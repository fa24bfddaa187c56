"""Writing protocols: from the form, and from an earlier run."""

import json
import re

import yaml

from labapp.base.artifacts import store
from labapp.runs.models import Run
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.settings import read_yaml
from methods.slots.tools import definitions_of


class Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # A prompt reads best as a block. Text that starts like a number is quoted, to stay text.
        style = "|" if "\n" in data else "'" if re.match(r"[-+.]?\d", data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


Dumper.add_representer(str, Dumper.represent_str)


def as_yaml(protocol: dict[str, Json]) -> str:
    return yaml.dump(protocol, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=100)


def cloned_protocol(run: Run) -> str:
    """The run's protocol, with what it froze in place of any path on the host."""
    run.refuse_if_erased()
    protocol, frozen = read_yaml(run.source, "The protocol"), run.protocol.frozen
    if frozen.cases and "dataset" not in protocol["data"]:
        protocol["data"] = {"protocol": run.protocol_id}
    if frozen.baseline:
        baseline = store.get_bundle(frozen.baseline.sha256)
        if run.repository:
            protocol["baseline"]["repo"] = run.repository.name
        if (protocol.get("baseline") or {}).pop("dir", None) is not None:
            protocol["baseline"].pop("model", None)  # Text has no place to apply it to.
            protocol["baseline"]["text"] = _texts(baseline)
        if frozen.draft and protocol["candidate"].keys() - {"model"}:
            draft = store.get_bundle(frozen.draft)
            whole = not baseline.files.keys() <= draft.files.keys()
            paths = draft.files if whole else baseline.changed_paths(draft)
            texts = {p: draft.text(p) for p in paths if p in (*draft.prompts, *draft.beside)}
            protocol["candidate"] = {"text": texts, "whole": whole}
            protocol["candidate"] |= {"model": draft.model} if draft.model else {}
    return as_yaml(protocol)


def _texts(bundle: Bundle) -> dict[str, str]:
    paths = [p for p in (*bundle.prompts, *bundle.beside) if p not in bundle.descriptions]
    texts = {path: bundle.text(path) for path in paths}
    if bundle.tools:
        texts[bundle.tools.file] = json.dumps(definitions_of(bundle), indent=2, ensure_ascii=False)
    return texts
