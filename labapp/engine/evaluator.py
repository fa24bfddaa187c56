"""Running a bundle on cases through the run's harness, and keeping each trial."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from labapp.dialects.spec import ModelSpec
from labapp.engine.steps import RunSteps
from labapp.protocols.experiment import Experiment
from labapp.runs.models import SIDES, Trial
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.framework.harness import Outcome
from methods.core.images import image_urls
from methods.core.scoring.rubric import ADVISOR
from methods.core.spend import Spend
from methods.core.wording import shorten

SHOWN_CHARACTERS = 4000
"""Of each text in a trial's row. The step and the cases hold them whole."""
FIRST_REPLIES = 8
CAP_NOTICE = "notice/output-cap"


@dataclass(frozen=True)
class FinishedTrial:
    key: str
    stage: str
    bundle: Bundle
    position: int
    case: Case
    outcome: Outcome
    cost: Spend
    judging: Spend
    """The part of the cost that is the experiment's, and not the bundle's."""


RunCase = Callable[[str, int, Case], Awaitable[FinishedTrial]]


class Evaluator:
    def __init__(self, experiment: Experiment, steps: RunSteps, kept: set[str]) -> None:
        self._experiment, self._steps, self._kept = experiment, steps, kept
        self._harness = experiment.task.harness(experiment.scorer)
        self._search_harness = self._harness
        self._first_flaws: dict[str, list[str]] = defaultdict(list)
        """By model."""

    def take_advice(self) -> None:
        """From now on the advisor judges the search's trials, and no others."""
        if rubric := self._experiment.rubric:
            self._search_harness = self._experiment.task.harness(rubric.judged_by(ADVISOR))

    async def load(self, key: str, stage: str, bundle: Bundle, cases: Sequence[Case]) -> RunCase:
        harness = self._search_harness if stage in ("train", "validation") else self._harness
        self._steps.journal.meter.must_finish = stage in SIDES
        target = self._experiment.models_of(bundle).get("target")
        steps = self._steps.with_own_total(bundle.model)
        trial = await harness.load(steps, key, bundle, cases)

        async def run(key: str, position: int, case: Case) -> FinishedTrial:
            counted = steps.with_own_total()
            outcome = await trial(counted, key, case)
            if target and (bundle.model or bundle.sha256 == self._experiment.baseline.sha256):
                await self._watch_first_replies(outcome, target, bundle.model)
            return FinishedTrial(
                key, stage, bundle, position, case, outcome, counted.total, counted.judging
            )

        return run

    def has_kept(self, key: str) -> bool:
        return key in self._kept

    def keep(
        self, tried: FinishedTrial, repeat: int = 0, change: str = "", errored: bool = False
    ) -> None:
        if self.has_kept(tried.key):
            return
        case, outcome, cost = tried.case, tried.outcome, tried.cost
        images = image_urls(case.messages)
        asked = f"{case.context}\n\n{case.input}".strip()
        texts = (asked, case.expected, outcome.answer) if tried.stage in SIDES else ()
        row = Trial(
            run_id=self._steps.journal.run_id,
            key=tried.key,
            stage=tried.stage,
            bundle=tried.bundle.sha256,
            position=tried.position,
            repeat=repeat,
            case_id=case.id,
            input=shorten(asked, SHOWN_CHARACTERS),
            expected=shorten(case.expected, SHOWN_CHARACTERS),
            answer=shorten(outcome.answer, SHOWN_CHARACTERS),
            extracted=shorten(outcome.extracted, SHOWN_CHARACTERS),
            feedback=shorten(outcome.feedback, SHOWN_CHARACTERS),
            uncut="\n".join(text for text in texts if len(text) > SHOWN_CHARACTERS),
            score=outcome.score,
            flaw=outcome.flaw,
            reply_key=outcome.reply_key,
            details={**outcome.details, **({"images": images} if images else {})},
            tokens=cost.tokens,
            picodollars=cost.picodollars,
            milliseconds=cost.milliseconds,
            change=change,
            errored=errored,
        )
        self._steps.journal.writer.add(row)

    async def _watch_first_replies(self, outcome: Outcome, model: ModelSpec, other: str) -> None:
        """A cap too small for a model's reasoning would score a whole run 0, at full price."""
        if len(flaws := self._first_flaws[other]) == FIRST_REPLIES:
            return
        flaws.append(outcome.flaw)
        lost = sum(flaw in ("empty", "cut_off", "too_long") for flaw in flaws)
        journal, notice = self._steps.journal, f"{CAP_NOTICE}/{other}".rstrip("/")
        most_are_lost = len(flaws) == FIRST_REPLIES and 2 * lost > FIRST_REPLIES
        if not most_are_lost or notice in journal.history.steps:
            return

        async def pause() -> Json:
            journal.stop_signal.pause(
                f"{lost} of {other or 'the baseline'}'s first {FIRST_REPLIES} replies were empty, "
                f"cut off or too long. The output cap of {model.name} (max output tokens) is "
                f"{model.generation.max_output_tokens:,}. Raise that, or the server's context "
                "window if the prompts were too long, and start a new run. Or resume, to go on "
                "without their answers."
            )
            return lost

        await journal.record(notice, None, pause)
