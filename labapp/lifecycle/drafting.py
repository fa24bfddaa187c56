"""Writing protocols: from the form, and from an earlier run."""

import re

import yaml

from labapp.base.artifacts import store
from labapp.runs.models import Run
from methods.core.canonical import Json
from methods.core.settings import read_yaml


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
    protocol, frozen = read_yaml(run.source, "The protocol"), run.protocol.frozen
    if frozen.cases and "dataset" not in protocol["data"]:
        protocol["data"] = {"protocol": run.protocol_id}
    if frozen.baseline:
        baseline = store.get_bundle(frozen.baseline.sha256)
        if run.repository:
            protocol["baseline"]["repo"] = run.repository.name
        if (protocol.get("baseline") or {}).pop("dir", None) is not None:
            protocol["baseline"]["text"] = {path: baseline.text(path) for path in baseline.files}
        if frozen.draft and protocol["candidate"].keys() - {"model"}:
            draft = store.get_bundle(frozen.draft)
            whole = not baseline.files.keys() <= draft.files.keys()
            paths = draft.files if whole else baseline.changed_paths(draft)
            protocol["candidate"] = {"text": {p: draft.text(p) for p in paths}, "whole": whole}
            protocol["candidate"] |= {"model": draft.model} if draft.model else {}
    return as_yaml(protocol)
