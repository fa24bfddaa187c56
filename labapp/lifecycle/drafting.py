"""Writing protocols: from the form, and from an earlier run."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import yaml

from labapp.approvals.destinations import differing
from labapp.base.artifacts import store
from labapp.datasets.models import find_version
from labapp.lifecycle.rebasing import editable_texts, rebased, todays_baseline
from labapp.protocols.schema import parse_protocol
from labapp.runs.models import Run
from methods.core.address import file_of
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.framework.optional import HasOwnTask
from methods.core.registry import METHODS, WRITTEN_METHOD
from methods.core.settings import choose, read_yaml, validate
from methods.core.strings.tools import definitions_of
from methods.core.wording import first_few, one_line, undisguised


class Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # A prompt reads best as a block. Text that starts like a number is quoted, to stay text.
        style = "|" if "\n" in data else "'" if re.match(r"[-+.]?\d", data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


Dumper.add_representer(str, Dumper.represent_str)


def as_yaml(protocol: dict[str, Json] | list[Json]) -> str:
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
        if frozen.draft and (protocol.get("candidate") or {}).keys() - {"model"}:
            protocol["candidate"] = written_candidate(baseline, store.get_bundle(frozen.draft))
    return as_yaml(protocol)


def written_candidate(baseline: Bundle, draft: Bundle) -> dict[str, Json]:
    whole = not baseline.files.keys() <= draft.files.keys()
    paths = draft.files if whole else baseline.changed_paths(draft)
    texts = {p: draft.text(p) for p in paths if p in (*draft.editable, *draft.beside)}
    return {"text": texts, "whole": whole, **({"model": draft.model} if draft.model else {})}


def clone(run: Run) -> str:
    """The same experiment, for a person to edit. Comments say what has moved on since."""
    source, notes = clone_with_notes(run)
    return "".join(f"# {note}\n" for note in notes) + source


def clone_with_notes(run: Run) -> tuple[str, list[str]]:
    protocol = read_yaml(cloned_protocol(run), "The protocol")
    if run.dataset:
        protocol["data"]["dataset"] = str(run.dataset)
    if (found := run.measurements.failures) and found.has_slices:
        protocol["data"]["failure_kinds"] = run.id
    notes = [undisguised(one_line(note)) for note in _moved_on(run, protocol)]
    with suppress(AssayError):  # The plan says what is wrong with the repository.
        _rebase_candidate(run, protocol)
    return as_yaml(protocol), notes


def at_head(source: str) -> str:
    """The protocol with today's prompt as its baseline, whichever revision it named."""
    protocol = read_yaml(source, "The protocol")
    (protocol.get("baseline") or {}).pop("ref", None)
    return as_yaml(protocol)


def _rebase_candidate(run: Run, protocol: dict[str, Json]) -> None:
    """So that the run's written candidate does not undo what has been committed since."""
    frozen, texts = run.protocol.frozen.baseline, (protocol.get("candidate") or {}).get("text")
    if not (frozen and texts and run.repository):
        return
    then = editable_texts(store.get_bundle(frozen.sha256))
    now = editable_texts(todays_baseline(parse_protocol(as_yaml(protocol))))
    draft = {path: text.replace("\r\n", "\n") for path, text in texts.items()}
    for path, text in rebased(draft, then, now).items():
        if path in texts and text != draft[path]:
            texts[path] = text


def _moved_on(run: Run, protocol: dict[str, Json]) -> Iterator[str]:
    if run.dataset and (newest := find_version(run.dataset.name)) != run.dataset:
        yield f"These are the cases of run {run}. The newest version is {newest}."
    if run.repository and (frozen := run.protocol.frozen.baseline):
        then, ref = store.get_bundle(frozen.sha256), protocol["baseline"].get("ref") or "HEAD"
        with suppress(AssayError):  # The plan says what is wrong with the repository.
            git = run.repository.git
            if changed := differing(git, git.commit(str(ref)), then, then):
                yield f"{first_few(changed)} has changed since run {run}. This starts from {ref}."


def _texts(bundle: Bundle) -> dict[str, str]:
    paths = [p for p in (*bundle.prompts, *bundle.beside) if p not in bundle.descriptions]
    texts = {path: bundle.text(path) for path in paths}
    for path, front_matter in bundle.front_matter.items():
        texts[file_of(path)] = bundle.text(front_matter) + texts.pop(path)
    if bundle.tools:
        texts[bundle.tools.file] = json.dumps(definitions_of(bundle), indent=2, ensure_ascii=False)
    return texts


def as_comparison(source: str, candidate: Mapping[str, Json] | None, **changes: Json) -> str:
    """The same baseline, cases, scorer and rule, without the method's options and models."""
    protocol, document = parse_protocol(source), read_yaml(source, "The protocol")
    method = validate(choose(METHODS, protocol.method, "method"), protocol.options, "options")
    if not protocol.task and isinstance(method, HasOwnTask) and (task := method.default_task()):
        document["task"] = task.model_dump(mode="json", exclude_defaults=True) | {"name": task.name}
    own = method.roles() - {"target", "optimizer"}
    document["models"] = {role: name for role, name in protocol.models.items() if role not in own}
    document |= {"method": WRITTEN_METHOD, "options": None, "candidate": candidate, **changes}
    return as_yaml({key: value for key, value in document.items() if value is not None})
