"""A run's turns, each with what every profile made of it, a page at a time."""

from collections import defaultdict
from collections.abc import Sequence

from labapp.extensions.rewrite.turns import Attempt, is_scored, replayed, stages
from labapp.runs.models import Run

MOST_BUNDLES = 6
"""Side by side on one turn. A long search has many more, and its best are shown."""


class Listing:
    def __init__(self, run: Run, split: str = "") -> None:
        self._replayed = replayed(run)
        self.splits = [
            name
            for name in ("heldout", "validation")
            if is_scored(run) and run.trials.filter(stage__in=stages([name])).exists()
        ]
        self.split = split if split in self.splits else next(iter(self.splits), "")
        self._trials = run.trials.filter(stage__in=stages([self.split]), repeat=0)
        self._order = list(run.candidates.values_list("sha256", flat=True))
        if self.split == "validation" and len(self._order) > MOST_BUNDLES:
            best = run.candidates.exclude(position=0).order_by("-score", "position")
            shown = [self._order[0], *(each.sha256 for each in best[: MOST_BUNDLES - 1])]
            self._trials = self._trials.filter(bundle__in=shown)

    def positions(self, only_failures: bool = False) -> list[int]:
        if self._replayed:
            return [n for n, a in enumerate(self._replayed) if a.failed or not only_failures]
        if only_failures:
            return sorted({t.position for t in self._trials.iterator() if Attempt.of(t).failed})
        return sorted(set(self._trials.values_list("position", flat=True)))

    def turns(self, positions: Sequence[int]) -> list[list[Attempt]]:
        if self._replayed:
            return [[self._replayed[position]] for position in positions]
        places = {sha: place for place, sha in enumerate(self._order)}
        trials = sorted(
            self._trials.filter(position__in=positions),
            key=lambda trial: (places.get(trial.bundle, len(places)), trial.stage),
        )
        turns = defaultdict(list)
        for trial in trials:
            turns[trial.position].append(Attempt.of(trial))
        return [turns[position] for position in positions]
