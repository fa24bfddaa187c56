"""The plan: what a run will likely cost and what it can detect. Making one spends nothing."""

import math

from pydantic import BaseModel

from labapp.catalog.prices import model_warnings
from labapp.protocols.estimate import Estimate, estimate_calls, estimate_stages, estimate_trial
from labapp.protocols.experiment import Experiment
from labapp.protocols.gateway import application_warnings
from labapp.protocols.measuring import measurement_warnings, only_measures
from labapp.protocols.power import Power, power_of, power_warnings
from labapp.protocols.unseen import find_unseen
from labapp.protocols.variants import variant_warnings
from methods.core.address import is_address
from methods.core.bundle import Bundle
from methods.core.errors import AssayError
from methods.core.spend import Limits, Spend, dollars
from methods.core.wording import count, first_few
from methods.framework.method import Work
from methods.rendering.variables import moved_variables
from methods.scoring.rubric import ADVISOR, JUDGE
from methods.stats.unseen import Unseen


class Plan(BaseModel, frozen=True):
    method: str
    cases: dict[str, int]
    dropped: int
    set_aside: int
    """Held-out cases that the baseline or the candidate quotes."""
    training_reached: int | None
    """How many training cases the search will likely run. None if it runs none."""
    calls: int
    tokens: int
    likely_usd: str | None
    """None when a model has no prices."""
    worst_usd: str | None
    least: Spend
    """The likely cost of the baseline, one candidate and the confirmation."""
    power: Power | None
    prompts: list[str]
    changes: list[str] = []
    """The files that the method may change, or that a written candidate does."""
    needs_render_call: bool
    warnings: list[str]
    dataset: str = ""
    """The version that `data.dataset` stands for."""

    @classmethod
    def without_verdict(cls, method: str, experiment: Experiment, likely: Spend) -> "Plan":
        return cls(
            method=method,
            cases={split: len(cases) for split, cases in experiment.splits.items()},
            dropped=0,
            set_aside=0,
            training_reached=None,
            calls=math.ceil(likely.calls),
            tokens=math.ceil(likely.tokens),
            likely_usd=None,
            worst_usd=None,
            least=likely,
            power=None,
            prompts=list(experiment.baseline.prompts),
            needs_render_call=False,
            warnings=[],
        )


def make_plan(experiment: Experiment) -> Plan:
    limits = Limits.of(experiment.budget)
    work = experiment.method.work(experiment.cases("train"), len(experiment.cases("validation")))
    least, whole = _estimates(experiment, work)
    _check_budget(experiment, least, work.least_candidates, limits)
    power, unseen = None, Unseen()
    if experiment.confirms and not only_measures(experiment):
        power = power_of(experiment, unseen := find_unseen(experiment, experiment.named_candidate))
    priced = all(model.priced for model in experiment.models.values())
    # A run that would need more stops searching at its limit, so no figure lies beyond that.
    likely, worst = limits.scale_to_fit(whole.likely), limits.scale_to_fit(whole.worst, "calls")
    reached = _training_reached(experiment, work, least, whole)
    draft = experiment.named_candidate or experiment.baseline
    return Plan(
        method=experiment.method.name,
        cases={split: len(cases) for split, cases in experiment.splits.items()},
        dataset=experiment.dataset,
        dropped=len(experiment.dropped),
        set_aside=len(experiment.set_aside),
        training_reached=reached,
        calls=math.ceil(likely.calls),
        tokens=math.ceil(likely.tokens),
        likely_usd=dollars(likely.picodollars) if priced else None,
        worst_usd=dollars(limits.scale_to_fit(worst, "usd").picodollars) if priced else None,
        least=least.likely,
        power=power,
        prompts=list(draft.prompts),
        changes=_changes(experiment),
        needs_render_call=experiment.confirms
        and (experiment.method.uses_side_folder or bool(draft.beside)),
        warnings=_warnings(experiment, power, unseen, limits.passed_by(whole.likely), reached),
    )


def _estimates(experiment: Experiment, work: Work) -> tuple[Estimate, Estimate]:
    """The least that gives a verdict, and the whole run."""
    validation, heldout = experiment.cases("validation"), experiment.cases("heldout")
    other_calls = estimate_calls(work.calls, experiment.models_of(experiment.start))
    if not experiment.confirms:
        return Estimate(), other_calls
    fixed = estimate_stages(experiment)
    if experiment.stop_after:
        return fixed, fixed
    fixed += estimate_calls(experiment.task.setup(experiment.files), experiment.models)
    baseline, judge = experiment.baseline, ADVISOR if ADVISOR in experiment.models else JUDGE

    def confirmation(bundle: Bundle, added_bytes: float) -> Estimate:
        trial = estimate_trial(experiment, bundle, heldout, added_bytes)
        return trial * (len(heldout) * experiment.decision.repeats)

    def trial(bundle: Bundle, added_bytes: float) -> Estimate:
        return estimate_trial(
            experiment, bundle, validation if work.trials else (), added_bytes, judge
        )

    if only_measures(experiment):
        fixed += confirmation(baseline, 0)
        return fixed, fixed + trial(baseline, 0) * work.trials
    start = experiment.start
    contenders = experiment.method.contenders(start) or [experiment.named_candidate or start]
    if experiment.other_models and experiment.conditions:
        written = [each for each in experiment.conditions.values() if each != baseline]
        contenders = sorted(written, key=lambda each: confirmation(each, 0).likely.picodollars)
    fixed += confirmation(baseline, 0) + trial(baseline, 0) * len(validation)
    if start.model:
        fixed += trial(start, 0) * len(validation)
    trials = [trial(bundle, work.added_bytes) for bundle in contenders]
    first = work.added_bytes if work.first_added_bytes is None else work.first_added_bytes
    least = fixed + confirmation(contenders[0], first)
    least += trial(contenders[0], first) * (len(validation) * work.least_candidates)
    whole = fixed + confirmation(contenders[-1], work.added_bytes) + other_calls
    whole += sum(trials[:-1], Estimate()) * len(validation)
    return least, whole + trials[-1] * max(0, work.trials - len(validation) * len(trials))


def _check_budget(experiment: Experiment, least: Estimate, candidates: int, limits: Limits) -> None:
    needed = least.likely + least.largest_call.without_calls()
    if limit := limits.passed_by(needed):
        tried = (
            "one candidate" if candidates == 1 else f"a candidate of each of {candidates} methods"
        )
        what = f"the baseline, {tried} and the confirmation"
        what = "the held-out cases" if only_measures(experiment) else what
        if stages := first_few(experiment.stages):
            what = f"the stages ({stages})" + ("" if experiment.stop_after else f", {what}")
        raise AssayError(
            f"budget.{limit} is {limits.show(limit)}, but {what} likely need {needed.show(limit)}"
            + ("." if limit == "calls" else ", with room to reserve one call at its output cap.")
        )


def _training_reached(
    experiment: Experiment, work: Work, least: Estimate, whole: Estimate
) -> int | None:
    """The search gets what the baseline, one candidate and the confirmation leave."""
    if not work.practised or experiment.stop_after:
        return None
    fixed, searching = (
        least.likely + least.largest_call.without_calls(),
        whole.likely - least.likely,
    )
    shares = [
        (most - fixed.of(limit)) / searching.of(limit)
        for limit, most in Limits.of(experiment.budget).amounts.items()
        if whole.likely.of(limit) > most and searching.of(limit) > 0
    ]
    reached, train = int(work.practised * min([1, *shares])), len(experiment.cases("train"))
    return train if reached >= train else max(0, reached - reached % work.practised_at_once)


def _warnings(
    experiment: Experiment,
    power: Power | None,
    unseen: Unseen,
    short_of: str | None,
    reached: int | None,
) -> list[str]:
    warnings = [*experiment.data_warnings, *model_warnings(experiment.models)]
    warnings += variant_warnings(experiment) + _outside_the_string(experiment)
    warnings += _one_of_several(experiment) + _needs_braces(experiment)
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
            "of training cases, and then there is no candidate."
        )
    elif short_of and experiment.confirms:
        train = count(len(experiment.cases("train")), "training case")
        after = "" if reached is None else f", after about {reached:,} of its {train}"
        warnings.append(
            f"The whole search likely needs more than budget.{short_of}. It will stop "
            f"early{after}, and its best candidate so far will be confirmed."
        )
    elif short_of:
        warnings.append(f"If it takes every turn that it may, budget.{short_of} will stop it.")
    warnings += application_warnings(experiment.models)
    if not power:
        return warnings + (measurement_warnings(experiment) if experiment.confirms else [])
    warnings += power_warnings(experiment, power, unseen)
    if experiment.scorer.pairwise:
        pairs = count(len(experiment.cases("heldout")) * experiment.decision.repeats, "pair")
        warnings.append(
            f"The run will wait for people to label those of its {pairs} whose replies differ. "
            "If most will, `stop_early` asks for a quarter at a time."
        )
    if experiment.rubric and not experiment.rubric.calibration:
        warnings.append(
            "The judge will have no certificate, so the result will be no proof. Give the rubric "
            "`calibration` examples."
        )
    if experiment.stop_after:
        warnings.append(f"The run stops after {experiment.stop_after}, with no candidate.")
    elif not experiment.decision.sealed:
        warnings.append("The result will be unsealed, so it will be no proof.")
    elif not experiment.repo:
        warnings.append("The baseline is not in a repository, so the result cannot be applied.")
    if draft := experiment.named_candidate:
        if draft.sha256 == experiment.baseline.sha256:
            warnings.append("The candidate is the same as the baseline, so nothing will be tested.")
        if moved := [
            m for p in draft.prompts for m in moved_variables(experiment.baseline, draft, p)
        ]:
            warnings.append(
                f"Check that your application expects this: {first_few(moved, 5, '; ')}."
            )
        for rule in experiment.rules.missing_protected(draft):
            warnings.append(f"The candidate drops the protected text {rule!r}: it is discarded.")
    return warnings


def _changes(experiment: Experiment) -> list[str]:
    if written := experiment.named_candidate:
        return experiment.baseline.changed_paths(written)
    return experiment.method.changes(experiment.baseline) if experiment.confirms else []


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
    searches = experiment.confirms and experiment.method.writes == "prompt text"
    if not (unknown and searches and any("{" in c.expected for c in experiment.cases("train"))):
        return []
    return [
        f"The expected answers hold braces, and no candidate may add one to {first_few(unknown)} "
        "until baseline.template says how your application fills it."
    ]


def _outside_the_string(experiment: Experiment) -> list[str]:
    method, prompts = experiment.method, experiment.baseline.prompts
    if not (prompts and is_address(prompts[0]) and method.uses_side_folder):
        return []
    return [
        f"What {method.name} learns may not fit inside {prompts[0]}. It then goes into "
        f"{experiment.baseline.folder}/, and does nothing until your application makes the render "
        f"call. {method.instead_of_side_folder}".strip()
    ]
