"""A protocol's scorer: the one that it names, or else the one that its cases need."""

from collections.abc import Sequence
from dataclasses import replace

from labapp.protocols.experiment import Experiment
from labapp.protocols.frozen import build_scorer
from labapp.protocols.pins import pin_function
from labapp.protocols.schema import Protocol
from labapp.protocols.sources import Sources
from methods.core.cases import Case
from methods.core.outputs import Outputs
from methods.core.registry import USUAL_SCORER
from methods.core.scoring.base import Scorer
from methods.core.scoring.default_scorer import choose_scorer
from methods.core.scoring.tool_call import ToolCalls
from methods.core.strings.tools import shapes_of


def named_scorer(protocol: Protocol, sources: Sources) -> Scorer:
    """Where none is named, the usual one stands in until the cases are read."""
    settings = {"name": USUAL_SCORER} if protocol.scorer is None else protocol.scorer
    scorer = pin_function(build_scorer(settings), sources)
    if isinstance(scorer, Outputs):
        return scorer.with_parts(lambda part: pin_function(part, sources))
    return scorer


def with_fitting_scorer(
    experiment: Experiment, protocol: Protocol, cases: Sequence[Case]
) -> Experiment:
    """With a scorer that suits the cases, and that knows the baseline's tools."""
    tools = shapes_of(experiment.baseline)
    if protocol.scorer is None and experiment.task.scores_replies:
        chosen = choose_scorer(cases, has_tools=bool(tools))
        said = f"No scorer is named, so `{chosen.name}` was chosen: {chosen.reason}."
        experiment = replace(
            experiment,
            scorer=build_scorer({"name": chosen.name}),
            data_warnings=[*experiment.data_warnings, said],
        )
    if isinstance(experiment.scorer, ToolCalls):
        return replace(experiment, scorer=experiment.scorer.with_tools(tools))
    return experiment
