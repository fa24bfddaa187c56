"""A study has no cases and no verdict. Its method works, and ends with a conclusion."""

from labapp.engine.pipeline import Pipeline, Seal
from labapp.kinds.base import Result, RunKind
from labapp.protocols.estimate import Estimate, estimate_calls
from labapp.protocols.experiment import Experiment
from labapp.protocols.plan import Outlook
from methods.core.ledger.ledger import Ledger


class Study(RunKind):
    def estimate(self, experiment: Experiment) -> Outlook:
        return Outlook(Estimate(), estimate_calls(experiment.work.calls, experiment.models))

    async def execute(self, pipeline: Pipeline) -> Result:
        async def study(ledger: Ledger) -> Seal:
            done = await pipeline.search(ledger)
            ending = f"Stopped: {done.stopped}." if done.stopped else "Completed."
            return Seal(reason=done.lab.conclusion or ending)

        return Result((await pipeline.seal(study)).ruling())
