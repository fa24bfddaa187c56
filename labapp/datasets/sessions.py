"""A conversation that goes on from another holds that one's answer, so the two belong together."""

from collections import Counter
from collections.abc import Sequence

from labapp.datasets.rows import MOST_SHARING, text_hash
from methods.core.cases import Case
from methods.core.conversation import transcript


def find_sessions(cases: Sequence[Case]) -> dict[str, str]:
    """By the id of each such case, a name that its whole session shares.

    An opening that many go on from, such as "Hello", joins none of them.
    """
    starts = {case.id: _starts(case) for case in cases if case.messages}
    whole = {keys[-1] for keys in starts.values()}
    # The longest beginning that is a case itself, since a later one replaces an earlier.
    parents = {keys[-1]: key for keys in starts.values() for key in keys[:-1] if key in whole}
    children = Counter(parents.values())
    parents = {key: parent for key, parent in parents.items() if children[parent] <= MOST_SHARING}
    linked = {*parents, *parents.values()}

    def first(key: int) -> int:
        while key in parents:
            key = parents[key]
        return key

    return {name: f"{first(keys[-1]):x}" for name, keys in starts.items() if keys[-1] in linked}


def _starts(case: Case) -> list[int]:
    """A hash of the conversation up to each of its turns."""
    keys = [text_hash(case.context)]
    for turn in case.messages:
        keys.append(text_hash(str(keys[-1]), turn["role"], transcript([turn])))
    return keys[1:]
