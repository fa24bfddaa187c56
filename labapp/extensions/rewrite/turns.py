"""What a run did with each turn, from its trials or its replay, a page at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from labapp.base.artifacts import store
from labapp.runs.models import Run, Trial
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.rewrite.conversations import History
from methods.rewrite.fallback import Rewritten

SPLIT_OF = {"train": "train", "validation": "validation"} | dict.fromkeys(
    ("baseline", "candidate"), "heldout"
)
"""By a trial's stage."""
MOST_BUNDLES = 6
"""Side by side on one turn. A long search has many more, and its best are shown."""


@dataclass(frozen=True)
class Attempt:
    """One profile on one turn."""

    turn: str
    profile: str
    question: str
    history: History
    rewritten: Rewritten | None
    """None when the reply was cut off, refused or filtered."""
    trial: Trial | None = None

    @classmethod
    def of(cls, trial: Trial) -> "Attempt":
        return cls._read(trial.case_id, trial.details["profile"], trial.details, trial)

    @classmethod
    def _read(cls, turn: str, profile: str, fields: Json, trial: Trial | None = None) -> "Attempt":
        rewritten = Rewritten.from_json(fields["rewritten"]) if "rewritten" in fields else None
        return cls(turn, profile, fields["question"], fields["history"], rewritten, trial)

    @property
    def status(self) -> str:
        return self.rewritten.status if self.rewritten else self.trial.flaw if self.trial else ""

    @property
    def initial_fell_back(self) -> bool:
        """Whether an editor was given the bare question, for want of a first rewrite."""
        initial = self.rewritten and self.rewritten.initial
        return bool(initial and initial.fell_back)

    @property
    def fell_back(self) -> bool:
        return self.status.endswith("fallback") or self.initial_fell_back

    @property
    def failed(self) -> bool:
        """Whether a reply was set aside, or was of no use."""
        return self.fell_back or not self.rewritten


def is_scored(run: Run) -> bool:
    return bool(run.protocol.frozen.task["name"] == "retrieval")


def check_has_rewrites(run: Run) -> None:
    if run.method != "rewrite" and not is_scored(run):
        raise AssayError(f"Run {run} rewrote no questions.", "not_found")


def replayed(run: Run) -> list[Attempt]:
    """The turns of a run that only post-processed."""
    if not (sha := run.metrics.get("replay", {}).get("turns_sha256")):
        return []
    profile = run.protocol.frozen.method.options["replay"]["profile"]
    return [Attempt._read(turn["id"], profile, turn) for turn in store.get_json(sha)]


def stages(splits: Iterable[str]) -> list[str]:
    wanted = set(splits)
    return [stage for stage, split in SPLIT_OF.items() if split in wanted]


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
