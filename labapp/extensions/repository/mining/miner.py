"""Mining a history. Each commit's check is recorded as it ends, so that it is never repeated."""

import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from django.db import transaction

from labapp.catalog.models import Repository
from labapp.extensions.repository.environments import folder_mounts
from labapp.extensions.repository.mining.checking import check
from labapp.extensions.repository.mining.history import Commit, read_commits
from labapp.extensions.repository.mining.recipe import Recipe
from labapp.extensions.repository.mining.wording import fault_of
from labapp.extensions.repository.models import Dropped, MinedCommit, Mining, find_environment
from labapp.fields import storable
from labapp.sandbox.installed import installed_hash
from labapp.sandbox.running import check_sandbox
from methods.core.canonical import Json, digest
from methods.core.cases import SPLITS, Split, normalise
from methods.core.stats.verdict import FEWEST_GROUPS

REFERENCE = re.compile(r"#\d+|\b[0-9a-f]{40}\b|^\[?[A-Z]{2,}-\d+")
"""An issue, a commit, or a ticket at the head of the message."""
SITTING_SECONDS = 24 * 3600


class Miner:
    def __init__(self, repository: Repository, recipe: Recipe, ref: str, most: int) -> None:
        self.recipe, self.repo = recipe, repository.name
        self.commits = read_commits(repository.git, ref, most)
        check_sandbox()
        folder = Path(find_environment(recipe.environment).path) if recipe.environment else None
        self._mounts = folder_mounts(folder) if folder else []
        self.mining, _ = Mining.objects.update_or_create(
            repository=repository,
            sha256=digest([recipe.model_dump(), folder and installed_hash(folder)]),
            defaults={"recipe": recipe.model_dump(), "asked": [each.sha for each in self.commits]},
        )
        self.rows = {row.sha: row for row in self.mining.commits.all()}

    @property
    def sound(self) -> list[Commit]:
        """Those whose tests fail before and pass after."""
        return [commit for commit in self.commits if self.rows[commit.sha].is_sound]

    def check_commits(self) -> Iterator[tuple[int, MinedCommit]]:
        """Each commit that has not been checked before, with its number."""
        for number, commit in enumerate(self.commits, 1):
            if commit.sha in self.rows:
                continue
            began = time.monotonic()
            checked = check(commit, self.repo, self.recipe, self._mounts)
            found = {
                "subject": storable(commit.subject)[:200],
                "dropped": checked.dropped or "",
                "detail": storable(checked.detail),
                "tests": list(checked.tests),
                "seconds": time.monotonic() - began,
            }
            row, _ = self.mining.commits.get_or_create(sha=commit.sha, defaults=found)
            self.rows[commit.sha] = row
            yield number, row

    def make_tasks(self, texts: Mapping[str, str], share: float) -> Mapping[Split, Sequence[Json]]:
        """`texts` are a model's. A commit's message stands in for one that is of no use."""
        usable: dict[str, str] = {}
        for commit in (sound := self.sound):
            fault: Dropped | None = None
            for text in (texts.get(commit.sha, ""), commit.message):
                if not (fault := fault_of(text, commit, self.recipe)):
                    usable[commit.sha] = text
                    break
            self.rows[commit.sha].dropped = fault or ""
        seen = MinedCommit.objects.filter(mining__repository=self.mining.repository, was_seen=True)
        groups = group([commit for commit in sound if commit.sha in usable])
        splits = split(groups, share, set(seen.values_list("sha", flat=True)))
        tasks: dict[Split, list[Json]] = {name: [] for name in SPLITS}
        for commit in sound:
            self.rows[commit.sha].split = ""
        for name in SPLITS:
            for members in splits[name]:
                for commit in members:
                    own = {"task": usable[commit.sha], "group": members[-1].sha[:12]}
                    row = self.rows[commit.sha]
                    row.split, row.was_seen = name, row.was_seen or name != "heldout"
                    tasks[name].append(commit.entry(self.repo, self.recipe, row.tests) | own)
        with transaction.atomic():
            for commit in sound:
                self.rows[commit.sha].save()
        return tasks


def _marks(commit: Commit) -> set[str]:
    return {commit.sha, normalise(commit.subject), *REFERENCE.findall(commit.message)} - {""}


def _follows_up(one: Commit, other: Commit) -> bool:
    shared, either = one.changes.keys() & other.changes, one.changes.keys() | other.changes
    in_one_sitting = one.author == other.author and abs(one.time - other.time) <= SITTING_SECONDS
    return in_one_sitting and 2 * len(shared) >= len(either)


def group(commits: Sequence[Commit]) -> list[list[Commit]]:
    """From commits and as groups that are newest first."""
    marks = {commit.sha: _marks(commit) for commit in commits}
    groups: list[list[Commit]] = []
    for commit in reversed(commits):
        # Only a group's first is followed up, or a daily habit would chain a whole history.
        related = [
            each
            for each in groups
            if _follows_up(each[-1], commit) or any(marks[commit.sha] & marks[c.sha] for c in each)
        ]
        groups = [each for each in groups if each not in related]
        groups.insert(0, [commit, *(member for each in related for member in each)])
    return groups


def split(
    groups: Sequence[Sequence[Commit]], share: float, learned_from: Collection[str]
) -> Mapping[Split, Sequence[Sequence[Commit]]]:
    """A commit that a search may have seen is never held out later."""
    unseen = [each for each in groups if not any(commit.sha in learned_from for commit in each)]
    heldout = unseen[: max(FEWEST_GROUPS, round(share * len(groups)))]
    rest = [each for each in groups if each not in heldout]
    middle = len(rest) // 2
    return {"train": rest[middle:], "validation": rest[:middle], "heldout": heldout}
