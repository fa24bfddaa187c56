"""Related commits share a group, and the newest groups are held out."""

import re
from collections.abc import Collection, Mapping, Sequence

from labapp.extensions.repository.mining.history import Commit
from methods.core.cases import Split, normalise
from methods.core.stats.verdict import FEWEST_GROUPS

REFERENCE = re.compile(r"#\d+|\b[0-9a-f]{40}\b|^\[?[A-Z]{2,}-\d+")
"""An issue, a commit, or a ticket at the head of the message."""
SITTING_SECONDS = 24 * 3600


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
