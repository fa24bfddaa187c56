"""The table of profiles: quality and cost on each split, from a run's trials."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from labapp.extensions.rewrite.turns import Attempt, is_scored, stages
from labapp.protocols.cases import get_cases
from labapp.runs.models import Run, Trial
from methods.core.canonical import Json
from methods.core.spend import dollars
from methods.rewrite.task import Retrieval

HUMAN = "human"


@dataclass
class Tally:
    profile: str
    measures: dict[str, list[Mapping[str, float]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """By group."""
    statuses: Counter[str] = field(default_factory=Counter)
    turns: int = 0
    fallbacks: int = 0
    tokens: int = 0
    picodollars: int = 0
    milliseconds: int = 0

    def add(self, group: str, measures: Mapping[str, float], trial: Trial | None = None) -> None:
        self.measures[group].append(measures)
        self.turns += 1
        if trial:
            attempt = Attempt.of(trial)
            self.statuses[attempt.status] += 1
            self.fallbacks += attempt.fell_back
            self.tokens += trial.tokens
            self.picodollars += trial.picodollars
            self.milliseconds += trial.milliseconds

    def mean(self, name: str, by_cases: bool) -> float:
        """Over turns or over conversations, as the verdict's is."""
        groups = self.measures.values()
        means = [fmean(each[name] for each in group) for group in groups]
        return fmean(means, [len(group) for group in groups] if by_cases else None)


def profile_table(run: Run) -> dict[str, list[Json]]:
    """By split, a row for each bundle and, last, one for the human rewrites."""
    if not is_scored(run):
        return {}
    frozen = run.protocol.frozen
    names = Retrieval.model_validate(frozen.task).measures
    priced = all(model.priced for model in frozen.models.values())
    baseline = frozen.baseline.sha256 if frozen.baseline else ""
    table = {}
    for split in ("validation", "heldout"):
        if tallies := _tallies(run, split):
            order = sorted(tallies, key=lambda sha: (sha != baseline, sha == HUMAN))
            table[split] = [
                _row(sha, tallies[sha], names, priced, baseline, frozen.decision.by_cases)
                for sha in order
            ]
    return table


def _tallies(run: Run, split: str) -> dict[str, Tally]:
    trials = run.trials.filter(stage__in=stages([split]))
    if not trials.exists():
        return {}
    cases = get_cases(run.protocol.document["cases"][split])
    groups = {case.id: case.group for case in cases}
    tallies: dict[str, Tally] = {}
    referenced = set()
    for trial in trials.order_by("id").iterator():
        details, group = trial.details, groups[trial.case_id]
        tally = tallies.setdefault(trial.bundle, Tally(details["profile"]))
        tally.add(group, details["measures"], trial)
        if details["human"] and trial.case_id not in referenced:
            referenced.add(trial.case_id)
            tallies.setdefault(HUMAN, Tally(HUMAN)).add(group, details["human"]["measures"])
    return tallies


def _row(
    sha: str, tally: Tally, names: Sequence[str], priced: bool, baseline: str, by_cases: bool
) -> Json:
    measures = {name: tally.mean(name, by_cases) for name in names}
    row = {"profile": tally.profile, "turns": tally.turns, "measures": measures}
    if sha == HUMAN:
        return row
    return row | {
        "sha256": sha,
        "is_baseline": sha == baseline,
        "postprocess": dict(tally.statuses),
        "fallbacks": tally.fallbacks,
        "unusable": sum(
            n for s, n in tally.statuses.items() if not s.endswith(("fallback", "unchanged"))
        ),
        "tokens_a_turn": tally.tokens / tally.turns,
        "seconds_a_turn": tally.milliseconds / tally.turns / 1000,
        "usd_a_thousand_turns": dollars(tally.picodollars * 1000 // tally.turns)
        if priced
        else None,
    }
