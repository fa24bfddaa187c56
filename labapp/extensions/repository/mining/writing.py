"""Mined tasks as files, with a protocol to start from."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from labapp.base.files import write_atomically
from labapp.catalog.models import LanguageModel, Repository
from labapp.extensions.repository.mining.recipe import Recipe
from labapp.lifecycle.drafting import as_yaml
from methods.core.canonical import Json
from methods.core.cases import SPLITS, Split
from methods.core.errors import AssayError
from methods.core.registry import WRITTEN_METHOD
from methods.tasks.repository.programs import INSTRUCTIONS

MARK = "# Written by `assay tasks mine`, which will replace it unless this line is removed.\n"
PROTOCOL = "protocol.yaml"


def check_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in (folder / f"{name}.yaml" for name in SPLITS):
        if file.exists() and not file.read_bytes().startswith(MARK.encode()):
            raise AssayError(f"{file} would be replaced. Name another folder with --out.")


def write_tasks(
    folder: Path, tasks: Mapping[Split, Sequence[Json]], repository: Repository, recipe: Recipe
) -> None:
    check_folder(folder)
    for name, entries in tasks.items():
        # Quoted, since Assay and PyYAML differ on which hashes look like numbers.
        text = yaml.safe_dump(entries, sort_keys=False, allow_unicode=True, default_style='"')
        write_atomically(folder / f"{name}.yaml", (MARK + text).encode())
    file = folder / PROTOCOL
    if not file.exists() or file.read_bytes().startswith(MARK.encode()):
        used = [name for name, entries in tasks.items() if entries]
        write_atomically(file, (MARK + as_yaml(_protocol(repository, recipe, used))).encode())


def _protocol(repository: Repository, recipe: Recipe, splits: Sequence[Split]) -> dict[str, Json]:
    """Today's instructions against none or, if there are none, a place to write some."""
    found = list(repository.git.committed(repository.git.head(), sorted(INSTRUCTIONS)))
    name = found[0] if found else "AGENTS.md"
    empty = {"text": {name: "Make the change that you are asked for.\n"}}
    model = LanguageModel.objects.order_by("id").first()
    return {
        "question": f"What does {name} do for an agent in {repository.name}?",
        "method": WRITTEN_METHOD,
        "models": {"target": model.name if model else "MODEL"},
        "task": {"name": "repository", **recipe.task.model_dump(exclude_defaults=True)},
        "baseline": {"repo": repository.name, "files": [name]} if found else empty,
        "candidate": empty if found else {"text": {name: "Write your instructions here.\n"}},
        "data": {split: f"{split}.yaml" for split in splits},
        "budget": {"calls": 5000},
        "stop_after": "smoke",
    }
