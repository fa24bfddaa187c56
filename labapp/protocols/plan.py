"""The plan: what a run will likely cost and what it can detect. Making one spends nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from labapp.catalog.prices import model_warnings
from labapp.protocols.estimate import Estimate, basis
from labapp.protocols.experiment import Experiment
from labapp.protocols.measured import MeasuredTrial
from labapp.protocols.power import Power
from labapp.protocols.targets import application_warnings, variant_warnings
from methods.core.address import is_address
from methods.core.errors import AssayError
from methods.core.framework.optional import RendersPrompts, changes_of
from methods.core.rendering.unfilled import unfilled
from methods.core.spend import Limits, Spend, dollars
from methods.core.wording import count, first_few


class Plan(BaseModel, frozen=True):
    method: str
    cases: dict[str, int]
    dropped: int = 0
    set_aside: int = 0
    """Held-out cases that the baseline or the candidate quotes."""
    reused_pairs: int = 0
    """Held-out pairs that an earlier run has recorded, and that are not paid for again."""
    goes_on: str = ""
    """How it goes on from an earlier run, in words."""
    training_reached: int | None = None
    """How many training cases the search will likely run. None if it runs none."""
    calls: int
    tokens: int
    likely_usd: str | None = None
    """None when a model has no prices."""
    worst_usd: str | None = None
    least: Spend
    """The likely cost of the baseline, one candidate and the confirmation."""
    measured: MeasuredTrial | None = None
    """The recorded trials that an agent's calls are estimated from. Otherwise they are a guess."""
    power: Power | None = None
    prompts: list[str]
    changes: list[str] = []
    """The files that the method may change, or that a written candidate does."""
    needs_render_call: bool = False
    warnings: list[str] = []
    dataset: str = ""
    """The version that `data.dataset` stands for."""

    @property
    def cases_tested(self) -> int:
        return self.cases.get("heldout", 0) - (self.power.cases_left_out if self.power else 0)


@dataclass(frozen=True)
class Outlook:
    """What a kind of run expects of an experiment."""

    least: Estimate
    """The least that gives a result."""
    whole: Estimate
    least_covers: str = ""
    """What that pays for, in words."""
    power: Power | None = None
    warnings: Sequence[str] = ()
    reused_pairs: int = 0


def make_plan(experiment: Experiment, outlook: Outlook) -> Plan:
    limits, least, whole = Limits.of(experiment.budget), outlook.least, outlook.whole
    _check_budget(experiment, outlook, limits)
    priced = all(model.priced for model in experiment.models.values())
    # A run that would need more stops searching at its limit, so no figure lies beyond that.
    likely, worst = limits.scale_to_fit(whole.likely), limits.scale_to_fit(whole.worst, "calls")
    reached = _training_reached(experiment, least, whole)
    draft = experiment.named_candidate or experiment.baseline
    changes = changes_of(experiment.method, experiment.baseline) if experiment.has_cases else None
    warnings = _warnings(experiment, limits.passed_by(whole.likely), reached)
    return Plan(
        method=experiment.method.name,
        cases={split: len(cases) for split, cases in experiment.splits.items()},
        dataset=experiment.dataset,
        dropped=len(experiment.dropped),
        set_aside=len(experiment.set_aside),
        reused_pairs=outlook.reused_pairs,
        training_reached=reached,
        calls=math.ceil(likely.calls),
        tokens=math.ceil(likely.tokens),
        likely_usd=dollars(likely.picodollars) if priced else None,
        worst_usd=dollars(limits.scale_to_fit(worst, "usd").picodollars) if priced else None,
        least=least.likely,
        measured=experiment.measured,
        power=outlook.power,
        prompts=list(draft.prompts),
        changes=_changes(experiment),
        needs_render_call=bool(changes and (changes.needs_render_call or draft.beside)),
        warnings=[*warnings, *outlook.warnings],
    )


def _check_budget(experiment: Experiment, outlook: Outlook, limits: Limits) -> None:
    least, what = outlook.least, outlook.least_covers
    needed = least.likely + least.largest_call.without_calls()
    if limit := limits.passed_by(needed):
        if stages := first_few(experiment.stages):
            what = f"the stages ({stages})" + ("" if experiment.stop_after else f", {what}")
        raise AssayError(
            f"budget.{limit} is {limits.show(limit)}, but {what} likely need {needed.show(limit)}"
            + ("." if limit == "calls" else ", with room to reserve one call at its output cap.")
            + (f" {basis(experiment)}" if experiment.measured else "")
        )


def _training_reached(experiment: Experiment, least: Estimate, whole: Estimate) -> int | None:
    """The search gets what the baseline, one candidate and the confirmation leave."""
    if not (work := experiment.work).practised or experiment.stop_after:
        return None
    fixed = least.likely + least.largest_call.without_calls()
    searching = whole.likely - least.likely
    shares = [
        (most - fixed.of(limit)) / searching.of(limit)
        for limit, most in Limits.of(experiment.budget).amounts.items()
        if whole.likely.of(limit) > most and searching.of(limit) > 0
    ]
    reached, train = int(work.practised * min([1, *shares])), len(experiment.cases("train"))
    return train if reached >= train else max(0, reached - reached % work.practised_at_once)


def _warnings(experiment: Experiment, short_of: str | None, reached: int | None) -> list[str]:
    warnings = [*experiment.data_warnings, *model_warnings(experiment.models)]
    warnings += variant_warnings(experiment) + _outside_the_string(experiment)
    warnings += _one_of_several(experiment) + _needs_braces(experiment)
    if experiment.has_cases and isinstance(experiment.task, RendersPrompts):
        cases = [case for split in experiment.splits.values() for case in split]
        bundles = filter(None, [experiment.baseline, experiment.named_candidate])
        warnings += dict.fromkeys(each for bundle in bundles for each in unfilled(bundle, cases))
    if quoted := experiment.set_aside:
        where = first_few([case.origin for case in quoted], 3, "; ")
        warnings.append(
            f"Set aside {count(len(quoted), 'held-out case')} that the baseline or the candidate "
            f"quotes: {where}."
        )
    if dropped := experiment.dropped:
        warnings.append(
            f"Dropped {count(len(dropped), 'case')}: {first_few(dropped, separator='; ')}."
        )
    if short_of and reached == 0:
        warnings.append(
            f"budget.{short_of} will likely end the search before it has learned from one batch "
            "of training cases, so it may find no candidate."
        )
    elif short_of and experiment.has_cases:
        train = count(len(experiment.cases("train")), "training case")
        after = "" if reached is None else f", after about {reached:,} of its {train}"
        warnings.append(
            f"The whole search likely needs more than budget.{short_of}. It will stop "
            f"early{after}, and its best candidate so far will be confirmed."
        )
    elif short_of:
        warnings.append(f"If it takes every turn that it may, budget.{short_of} will stop it.")
    warnings += application_warnings(experiment.models)
    return [*warnings, *filter(None, [basis(experiment)])]


def _changes(experiment: Experiment) -> list[str]:
    if written := experiment.named_candidate:
        return experiment.baseline.changed_paths(written)
    if experiment.has_cases:
        return list(changes_of(experiment.method, experiment.baseline).paths)
    return []


def _one_of_several(experiment: Experiment) -> list[str]:
    baseline, method = experiment.baseline, experiment.method
    changed = [path for path in _changes(experiment) if path in baseline.prompts]
    if experiment.conditions or len(changed) != 1 or len(baseline.changeable) == 1:
        return []
    return [
        f"{method.name} will change only {changed[0]}. If the step that is scored reads another "
        "file, name that under baseline.change."
    ]


def _needs_braces(experiment: Experiment) -> list[str]:
    unknown = experiment.baseline.unknown_filling
    searches = experiment.has_cases and experiment.method.writes == "prompt text"
    if not (unknown and searches and any("{" in c.expected for c in experiment.cases("train"))):
        return []
    return [
        f"The expected answers hold braces, and no candidate may add one to {first_few(unknown)} "
        "until baseline.template says how your application fills it."
    ]


def _outside_the_string(experiment: Experiment) -> list[str]:
    method, prompts = experiment.method, experiment.baseline.prompts
    if not prompts or not is_address(prompts[0]):
        return []
    if not (changes := changes_of(method, experiment.baseline)).needs_render_call:
        return []
    return [
        f"What {method.name} learns may not fit inside {prompts[0]}. It then goes into "
        f"{experiment.baseline.folder}/, and does nothing until your application makes the render "
        f"call. {changes.alternative}".strip()
    ]
