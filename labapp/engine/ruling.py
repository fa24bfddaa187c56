"""From recorded trials to the verdict. Finishing a run and verifying it both come here."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from labapp.engine.findings import Evidence, find
from labapp.engine.trials import compares_two_models_costs, read_record
from labapp.protocols.frozen import Frozen, build_scorer
from labapp.runs.models import SIDES
from methods.core.cases import Case
from methods.scoring.judges.criteria import SCORE
from methods.stats.findings import Code, Finding, verdict_after
from methods.stats.slices import slice_names
from methods.stats.stages import Design, Ruling
from methods.stats.unseen import Unseen
from methods.stats.verdict import describe

COST_IN_DOUBT: set[Code] = {"cost_unseen", "gateway_unused", "saving_not_billed"}
EARLIER_RULES: set[Code] = {"guardrail_broken", "guardrail_open", "mixed_models"}
"""All that could lower a verdict before the rule's version 3."""


def design_of(
    frozen: Frozen,
    heldout: Sequence[Case],
    look: int = 1,
    quoted: Collection[int] = (),
    unseen: Unseen = Unseen(),  # noqa: B008  It is frozen.
) -> Design:
    names = slice_names(heldout, frozen.task_class.scores_replies)
    untested = {*quoted, *unseen.left_out}
    return Design(
        cases={n: replace(c, slice=names[n]) for n, c in enumerate(heldout) if n not in untested},
        decision=frozen.decision,
        look=look,
        seed=frozen.seed,
        guardrails=frozen.guardrails,
        set_aside=len(quoted),
        unseen=unseen,
    )


def rule(
    run_id: str, frozen: Frozen, design: Design, stage: int, changed: Sequence[str]
) -> Ruling | None:
    """On the trials of that stage and those before it. None when the next stage must follow."""
    record = read_record(run_id, frozen)
    positions = sorted(position for each in design.stages[: stage + 1] for position in each)
    trials = [
        (n, record.trial(n, repeat, SIDES[0]), record.trial(n, repeat, SIDES[1]))
        for n in positions
        for repeat in range(frozen.decision.repeats)
    ]
    evidence = Evidence(run_id, frozen, design, design.alpha(stage), trials, record.names, changed)
    if not (ruling := design.rule(stage, evidence.pairs, _named_checks(evidence))):
        return None
    assert ruling.confirmation
    if frozen.is_pairwise:
        ruling = replace(ruling, confirmation=ruling.confirmation.without_scores())
    findings = list(find(evidence, ruling))
    if frozen.decision.version < 3:
        findings = [_as_it_counted(each, frozen, ruling) for each in findings]
    return _after(findings, ruling, frozen)


def _named_checks(evidence: Evidence) -> Mapping[str, int]:
    """Each with the number of cases that have it, counting those that are still untested."""
    frozen, cases = evidence.frozen, evidence.design.cases
    if frozen.decision.version < 3 and frozen.decision.stop_early:
        return {}
    scorer = build_scorer(frozen.scorer)
    own = Counter(name for case in cases.values() for name in set(scorer.own_checks(case.expected)))
    seen = {name for _, *sides in evidence.trials for side in sides for name in side.checks or ()}
    return {name: own.get(name, len(cases)) for name in sorted((seen | own.keys()) - {SCORE})}


def _as_it_counted(finding: Finding, frozen: Frozen, ruling: Ruling) -> Finding:
    # Missing usage could only stop a discard, and only where two models were compared.
    excused = finding.code == "cost_unseen" and compares_two_models_costs(frozen)
    if finding.code in EARLIER_RULES or (excused and ruling.verdict != "keep"):
        return finding
    return finding.model_copy(update={"effect": "none"})


def _after(findings: Sequence[Finding], ruling: Ruling, frozen: Frozen) -> Ruling:
    """The verdict is what is left of the interval's, and the weightiest findings are its reason."""
    result, allowed = ruling.confirmation, ruling.verdict
    assert result and allowed
    cost_in_doubt = any(each.code in COST_IN_DOUBT and each.effect != "none" for each in findings)
    if cost_in_doubt and result.upper >= frozen.decision.threshold:
        allowed = "inconclusive"  # A cost that is in doubt cannot discard a candidate either.
    verdict = verdict_after(allowed, findings)
    deciding = [each.message for each in findings if each.effect == verdict]
    if not deciding or verdict == ruling.verdict == "discard":
        return replace(ruling, findings=findings)
    how = "As counted" if result.opened else "As measured"
    reason = " ".join([*deciding, f"{how}, {describe(result, frozen.decision)}."])
    return replace(ruling, verdict=verdict, reason=reason, statistical=False, findings=findings)
