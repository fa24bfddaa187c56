"""The base class of the kinds of run, and a study, which is the simplest kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from labapp.engine.pipeline import Pipeline, Seal
from labapp.protocols import estimate
from labapp.protocols.experiment import Experiment
from labapp.protocols.plan import Outlook
from labapp.runs.models import Run
from methods.core.bundle import Bundle
from methods.core.ledger.ledger import Ledger
from methods.core.stats.stages import Ruling


@dataclass(frozen=True)
class Result:
    ruling: Ruling
    candidate: Bundle | None = None


class RunKind(ABC):
    @abstractmethod
    def estimate(self, experiment: Experiment) -> Outlook:
        """For the plan. It spends nothing."""

    @abstractmethod
    async def execute(self, pipeline: Pipeline) -> Result:
        """From the top, each time that a worker takes the run. Recorded steps are replayed."""

    def recheck(self, run: Run) -> Iterable[str]:
        """Each of a finished run's conclusions that its recorded replies do not give."""
        return ()


class Study(RunKind):
    """It has no cases and no verdict. Its method works, and ends with a conclusion."""

    def estimate(self, experiment: Experiment) -> Outlook:
        return Outlook(
            estimate.Estimate(), estimate.of_calls(experiment.work.calls, experiment.models)
        )

    async def execute(self, pipeline: Pipeline) -> Result:
        async def study(ledger: Ledger) -> Seal:
            done = await pipeline.search(ledger)
            ending = f"Stopped: {done.stopped}." if done.stopped else "Completed."
            return Seal(reason=done.lab.conclusion or ending)

        return Result((await pipeline.seal(study)).ruling())
