"""What a run's calls will cost, before it has made any."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from labapp.dialects.common import PROMPT_ALLOWANCE
from labapp.dialects.request_settings import with_cap
from labapp.dialects.spec import ModelSpec, call_spend, worst_spend
from labapp.protocols.experiment import Experiment
from methods.core import images
from methods.core.bundle import Bundle
from methods.core.cases import Case, mean_bytes
from methods.core.chat import text_of
from methods.core.framework.harness import TrialSize
from methods.core.framework.optional import HasSetup, HoldsConversations, RunsAnAgent
from methods.core.roles import GATEWAY, TARGET, USER
from methods.core.scoring.human import Human
from methods.core.scoring.judges.calibration import items
from methods.core.scoring.judges.judge import PASSES, Item, Judge
from methods.core.scoring.rubric import ADVISOR, JUDGE, Judged
from methods.core.spend import Spend
from methods.core.wording import count

BYTES_PER_TOKEN = 4
SAMPLE = 100
LIKELY_WORK_BYTES = 600
"""What a judge reads, when the cases have no expected answer to go by."""


@dataclass(frozen=True)
class Estimate:
    likely: Spend = Spend()  # noqa: RUF009
    worst: Spend = Spend()  # noqa: RUF009
    """With every reply at its output cap, and every byte of the prompt a token."""
    largest_call: Spend = Spend()  # noqa: RUF009
    """The largest reservation. The last call of a run needs room for one."""

    def __add__(self, other: "Estimate") -> "Estimate":
        largest = self.largest_call.at_least(other.largest_call)
        return Estimate(self.likely + other.likely, self.worst + other.worst, largest)

    def __mul__(self, times: float) -> "Estimate":
        return Estimate(self.likely * times, self.worst * times, self.largest_call)


def of_calls(sizes: Iterable[TrialSize], models: Mapping[str, ModelSpec]) -> Estimate:
    total = Estimate()
    for size in sizes:
        model = with_cap(models[size.role], size.settings)
        cap = model.generation.max_output_tokens
        reply = min(cap, math.ceil(size.reply_bytes / BYTES_PER_TOKEN))
        read = size.prompt_bytes / BYTES_PER_TOKEN + size.images * images.LIKELY_TOKENS
        most = size.prompt_bytes + math.ceil(size.images) * images.MOST_TOKENS
        likely = call_spend(model, math.ceil(read), reply)
        worst = worst_spend(model, math.ceil(most) + PROMPT_ALLOWANCE, cap)
        total += Estimate(likely, worst, worst) * size.calls
    return total


def of_trial(
    experiment: Experiment,
    bundle: Bundle,
    cases: Sequence[Case],
    added_bytes: float = 0,
    judge: str = JUDGE,
    is_paired: bool = False,
    trials: int = 1,
) -> Estimate:
    """Of so many at once, since a mean of 3.2 calls would be rounded up for each by itself."""
    if not cases:
        return Estimate()
    sizes = [
        replace(size, calls=_user_calls(experiment, size, is_paired)) if size.role == USER else size
        for size in _trial_sizes(experiment, bundle, cases, added_bytes, judge)
    ]
    answers = sum(size.calls for size in sizes if size.role == TARGET)
    if measured := experiment.measured:
        longer = bundle.size + added_bytes - experiment.baseline.size
        read = max(0, measured.input_tokens * BYTES_PER_TOKEN + longer)
        written = measured.output_tokens * BYTES_PER_TOKEN
        settings = next((size.settings for size in sizes if size.role == TARGET), None)
        own = TrialSize(TARGET, measured.calls, read, written, settings=settings)
        sizes, answers = [own, *(s for s in sizes if s.role != TARGET)], measured.answers
    sizes, answers = [replace(s, calls=s.calls * trials) for s in sizes], answers * trials
    if GATEWAY not in experiment.models:
        return of_calls(sizes, experiment.models_of(bundle))
    # Until a trial is measured, the application is taken to call its model once for each answer.
    sizes = [replace(size, role=GATEWAY) if size.role == TARGET else size for size in sizes]
    return of_calls(sizes, experiment.models) + Estimate(Spend(1), Spend(1)) * answers


def _user_calls(experiment: Experiment, guess: TrialSize, is_paired: bool) -> float:
    """Two sides share a user until they part, which is after its first message at the soonest."""
    alone, measured = guess.calls, experiment.measured
    if measured and is_paired and measured.shared_user_calls:
        return measured.shared_user_calls
    if measured:  # Each of its messages but the last gets an answer.
        alone = measured.user_calls or min(alone, measured.answers + 1)
    return alone - guess.shared / 2 if is_paired else alone


def is_agent(experiment: Experiment) -> bool:
    """Whether its target decides for itself how many calls a trial takes."""
    takes_turns = isinstance(experiment.task, RunsAnAgent | HoldsConversations)
    return experiment.has_cases and (takes_turns or GATEWAY in experiment.models)


def agent_role(experiment: Experiment) -> str:
    """Of the model that the agent calls."""
    return GATEWAY if GATEWAY in experiment.models else TARGET


def basis(experiment: Experiment) -> str:
    """What the estimate of an agent's calls rests on, in words."""
    if not is_agent(experiment):
        return ""
    model = experiment.models[agent_role(experiment)].name
    if measured := experiment.measured:
        return (
            f"This plan counts {round(measured.calls, 1):g} calls to {model} for each trial, the "
            f"mean of {count(measured.trials, 'recorded trial')} up to run {measured.run}."
        )
    return (
        f"This plan is guessing how often the agent calls {model}, since none of its trials is "
        "recorded. The run corrects that from its first trials, and stops before the held-out "
        "cases if the budget then falls short."
    )


def _trial_sizes(
    experiment: Experiment,
    bundle: Bundle,
    cases: Sequence[Case],
    added_bytes: float = 0,
    judge: str = JUDGE,
) -> list[TrialSize]:
    sample = cases[:: math.ceil(len(cases) / SAMPLE)]
    sizes = [
        replace(
            size, prompt_bytes=size.prompt_bytes + (added_bytes if size.role == "target" else 0)
        )
        for size in experiment.task.harness(experiment.scorer).size(bundle, sample)
    ]
    work = max([LIKELY_WORK_BYTES, *(size.reply_bytes for size in sizes)])
    pairs = len(experiment.cases("heldout")) * experiment.decision.repeats
    if isinstance(experiment.scorer, Human) and experiment.scorer.needs_judge(pairs):
        sizes.append(_judging(experiment.scorer.rubric.judge(), mean_bytes(sample) + work))
    if (rubric := experiment.rubric) and isinstance(experiment.scorer, Judged):
        once = _judging(rubric.judge(judge), mean_bytes(sample) + work)
        times = fmean(experiment.scorer.times_judged(case.expected) for case in sample)
        sizes.append(replace(once, calls=once.calls * times))
    return sizes


def of_heldout_trials(
    experiment: Experiment, bundle: Bundle, trials: int, added_bytes: float = 0
) -> Estimate:
    heldout, is_paired = experiment.cases("heldout"), experiment.kind == "comparison"
    return of_trial(experiment, bundle, heldout, added_bytes, is_paired=is_paired, trials=trials)


def of_heldout(experiment: Experiment, bundle: Bundle, added_bytes: float = 0) -> Estimate:
    """One side of the confirmation."""
    heldout, due = experiment.cases("heldout"), experiment.to_pay
    total = Estimate()
    if due.pairs:
        total += of_heldout_trials(experiment, bundle, due.pairs, added_bytes)
    if rejudged := due.judged - due.pairs:
        judging = [s for s in _trial_sizes(experiment, bundle, heldout) if s.role == JUDGE]
        total += of_calls(judging, experiment.models) * rejudged
    return total


def of_search_trial(experiment: Experiment, bundle: Bundle, added_bytes: float = 0) -> Estimate:
    cases = experiment.cases("validation") if experiment.work.trials else ()
    judge = ADVISOR if ADVISOR in experiment.models else JUDGE
    return of_trial(experiment, bundle, cases, added_bytes, judge)


def of_setup(experiment: Experiment) -> Estimate:
    task = experiment.task
    return of_calls(
        task.setup(experiment.files) if isinstance(task, HasSetup) else (), experiment.models
    )


def of_stages(experiment: Experiment) -> Estimate:
    """Calibration and A/A. The smoke stage calls no model."""
    total, rubric = Estimate(), experiment.rubric
    if rubric and "calibration" in experiment.stages and experiment.to_pay.calibration:
        work = items(rubric.judge(), rubric.examples(experiment.files)).values()
        size = fmean(len(f"{each.task}{each.reference}{each.work}".encode()) for each in work)
        judging = [_judging(rubric.judge(role), size) for role in rubric.roles()]
        total += of_calls(judging, experiment.models) * len(work)
    if "aa" in experiment.stages:
        cases = experiment.aa_cases
        total += of_trial(experiment, experiment.baseline, cases) * (2 * len(cases))
    return total


def _judging(judge: Judge, item_bytes: float) -> TrialSize:
    brief = sum(
        len(text_of(m["content"]).encode()) + 64 for m in judge.request(Item("", ""), 1).messages
    )
    return TrialSize(judge.role, len(PASSES), brief + item_bytes, 250 * len(judge.criteria))
