"""For `assay verify`: the instruments' results and the judges' scores, from recorded replies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from labapp.base.artifacts import store
from labapp.engine.aa import STAGE
from labapp.engine.smoke import ISOLATION
from labapp.engine.stages import AA, CALIBRATION
from labapp.engine.trials import trial_key
from labapp.labels.calibrating import recorded_labels
from labapp.protocols.cases import get_cases
from labapp.protocols.experiment import sample_groups
from labapp.protocols.frozen import Frozen, build_scorer
from labapp.runs.models import SIDES, Run, Trial
from methods.core.canonical import Json
from methods.core.cases import Case, group_sizes
from methods.core.chat import Reply, Request
from methods.core.concurrency import run_to_end
from methods.core.errors import AssayError
from methods.core.sandbox import CommandResult
from methods.core.steps import Steps
from methods.framework.harness import grade_reply
from methods.scoring.base import Score
from methods.scoring.human import by_place, evident_lead, lead_of, shares, summarise
from methods.scoring.judges.calibration import calibrate
from methods.scoring.rubric import Rubric
from methods.stats.noise import measure_noise
from methods.stats.pairs import Pair

Recheck = tuple[str, Json, Json]
"""What is checked, its value as recorded, and its value as recomputed."""


@dataclass(frozen=True)
class Recorded:
    """Answers a judge's calls from the journal, by their keys alone."""

    replies: Mapping[str, Json]

    @classmethod
    def under(cls, run: Run, prefix: str) -> "Recorded":
        calls = run.steps.filter(kind__in=["call", "score"], key__startswith=prefix)
        return cls(dict(calls.exclude(key__contains="/agent/").values_list("key", "result")))

    def reply(self, key: str) -> Reply:
        if key not in self.replies:
            raise AssayError(f"the reply of {key} is missing", "conflict")
        return Reply.model_validate(self.replies[key])

    async def ask(self, key: str, role: str, request: Request) -> Reply:
        return self.reply(key)

    async def record(self, key: str, *_: object, **__: object) -> Json:
        """What a Python function scored. Verifying never runs one."""
        if key not in self.replies:
            raise AssayError(f"the result of {key} is missing", "conflict")
        return self.replies[key]


def same_rubric(frozen: Frozen) -> Rubric | None:
    """The run's rubric, if today's judging is what it was. Otherwise hashes must do."""
    rubric = build_scorer(frozen.scorer).judging() if frozen.rubric_sha256 else None
    return rubric if rubric and rubric.sha256 == frozen.rubric_sha256 else None


def recheck_instruments(run: Run) -> Iterator[Recheck]:
    frozen, metrics, measured = run.protocol.frozen, run.metrics, run.measurements
    if measured.smoke:
        yield "the smoke stage's result", measured.smoke.passed, _smoke_passes(run)
    for role, instrument in CALIBRATION.items():
        if (recorded := metrics.get(instrument.metric)) and (rubric := same_rubric(frozen)):
            files = {name: store.get(frozen.files[name]) for name in rubric.input_files()}
            steps, model = cast(Steps, Recorded.under(run, "calibration/")), frozen.models[role]
            judge, examples = rubric.judge(role), rubric.examples(files)
            given = (steps, judge, examples, model.fingerprint, rubric.sha256)
            found = run_to_end(calibrate(*given, guarded=[g.check for g in frozen.guardrails]))
            for name, value in found.model_dump(mode="json", exclude={"problems"}).items():
                yield f"`{name}` in the {role}'s certificate", recorded[name], value
    if recorded := metrics.get(AA.metric):
        for name, value in _noise(run, frozen).items():
            yield f"`{name}` of the A/A stage", recorded[name], value
    if any(each and not each.passed for each in (measured.smoke, measured.certificate)):
        yield "the verdict after a failed instrument", run.verdict, "invalid"


def _smoke_passes(run: Run) -> bool:
    results = dict(run.steps.filter(key__startswith="smoke/").values_list("key", "result"))
    return all(results.pop(ISOLATION).values()) and all(
        CommandResult.model_validate(result).succeeded == key.endswith("/reference")
        for key, result in results.items()
        if key.endswith(("/reference", "/empty"))
    )


def _noise(run: Run, frozen: Frozen) -> dict[str, Json]:
    cases = sample_groups(get_cases(frozen.cases["train"]), frozen.aa_groups, frozen.seed)
    trials = run.trials.filter(stage=STAGE).order_by("position", "repeat")
    scores = list(trials.values_list("score", flat=True))
    pairs = [
        Pair(case.group, case.weight, first, second)
        for case, first, second in zip(cases, scores[::2], scores[1::2], strict=True)
    ]
    sizes = group_sizes(get_cases(frozen.cases["heldout"]), frozen.decision.by_cases)
    look = run.steps.get(key="aa/look").result
    return measure_noise(pairs, frozen.decision, look, sizes).model_dump(mode="json")


def recheck_judged(
    run: Run, rubric: Rubric, trials: Sequence[Trial], heldout: Sequence[Case]
) -> list[Recheck]:
    """Each judged score again: its quotes against the work, its agreement, gates and weights."""
    recorded = Recorded.under(run, "confirm/")
    steps, scorer = cast(Steps, recorded), build_scorer(run.protocol.frozen.scorer)

    async def again(trial: Trial) -> Recheck:
        case, details = replace(heldout[trial.position], variables={}), trial.details
        if "patch" in details:
            patch = store.get(details["patch"]).decode()
            score = await rubric.assess(steps, trial.key, case, patch, details["facts"])
        else:
            reply = recorded.reply(f"{trial.key}/target")
            score = await grade_reply(steps, trial.key, scorer, case, reply)
        before = {"score": trial.score, "checks": details.get("checks")}
        after = {"score": score.value, "checks": score.details.get("checks")}
        return f"the result of {trial.key}", before, after

    async def every() -> list[Recheck]:
        return [await again(trial) for trial in trials]

    return run_to_end(every())


def recheck_labelled(run: Run) -> Iterator[Recheck]:
    """Each pair's scores again, from its replies and from the labels that were recorded."""
    scorer, labels = build_scorer(run.protocol.frozen.scorer), recorded_labels(run)
    recorded, given = Recorded.under(run, "confirm/"), by_place(labels)
    trials = {t.key: t for t in run.trials.filter(stage__in=SIDES)}

    def unlabelled(trial: Trial) -> Score:
        if trial.flaw and f"{trial.key}/target" not in recorded.replies:
            return Score(0, "", "")  # Its generated code failed before any call.
        reply = recorded.reply(f"{trial.key}/target")
        return Score(0, "", "") if reply.flaw else scorer.score(scorer.read(reply), "")

    for place in sorted({(trial.position, trial.repeat) for trial in trials.values()}):
        both = [trials[trial_key(*place, side)] for side in SIDES]
        lead = evident_lead(*map(unlabelled, both))
        expected = list(shares(lead_of(given[place]) if lead is None else lead))
        yield f"the preference of {both[1].key}", [trial.score for trial in both], expected
    yield "the labelling", run.metrics.get("labelling"), summarise(labels).model_dump()
