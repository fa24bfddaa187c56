"""Verifying a run: re-hash its evidence, then recompute scores and verdict from the replies.

No method runs and nothing is sent, so this works for runs of every earlier version.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from labapp.base.artifacts import store
from labapp.engine.measuring import read_measurement
from labapp.engine.ruling import design_of, rule
from labapp.evidence.manifest import artifacts_of, manifest
from labapp.evidence.rechecks import (
    Recheck,
    recheck_instruments,
    recheck_judged,
    recheck_labelled,
    same_rubric,
)
from labapp.journal.turns import turn_hash
from labapp.protocols.cases import get_cases
from labapp.protocols.frozen import Frozen, build_scorer
from labapp.runs.models import SIDES, Run, Status
from methods.core.canonical import Json, digest
from methods.core.cases import Case
from methods.core.chat import Reply
from methods.core.errors import AssayError
from methods.core.wording import count, first_few, shorten
from methods.framework.harness import flaw_score
from methods.stats.unseen import Unseen


@dataclass(frozen=True)
class Verified:
    evidence_sha256: str
    steps: int
    recomputed_scores: int
    recorded_scores: int
    """Those that took code or a corpus to produce, and are checked by hash alone."""

    def __str__(self) -> str:
        text = (
            f"Evidence {self.evidence_sha256} verifies: {count(self.steps, 'step')} match their "
            f"hashes, and {count(self.recomputed_scores, 'held-out score')} were recomputed from "
            "the recorded replies."
        )
        if self.recorded_scores:
            text += (
                f" {self.recorded_scores:,} took code to produce, and were checked by hash only."
            )
        return text


def verify(run: Run) -> Verified:
    run.refuse_if_erased()
    if run.status != Status.FINISHED:
        raise AssayError(
            f"Run {run} is {run.status}, and only a finished run has evidence.", "conflict"
        )
    if problems := differences(run):
        listed = first_few(problems, separator="; ")
        raise AssayError(f"The evidence of run {run} does not verify: {listed}.", "conflict")
    return tally(run)


def differences(run: Run) -> list[str]:
    problems: list[str] = []
    try:
        problems += _changed_records(run)
        # Recomputing from changed records would add noise, but for trials it says which one.
        if problems in ([], ["the trials changed"]):
            problems += _wrong_conclusions(run)
    except AssayError as error:
        problems.append(error.message.rstrip("."))
    except ValueError as error:
        problems.append(f"a record cannot be read ({str(error).splitlines()[0]})")
    return problems


def tally(run: Run) -> Verified:
    is_scored = run.confirmation or run.measurements.measurement
    heldout = run.trials.filter(stage__in=SIDES) if is_scored else run.trials.none()
    frozen = run.protocol.frozen
    # A verifier's result took code to produce, even where the judging around it was recomputed.
    judged_text = same_rubric(frozen) and frozen.task_class.scores_replies
    recorded = 0 if judged_text or frozen.is_pairwise else heldout.filter(reply_key="").count()
    return Verified(run.evidence_sha256, run.steps.count(), heldout.count() - recorded, recorded)


def _changed_records(run: Run) -> Iterator[str]:
    if digest(run.protocol.document) != run.protocol_id:
        yield "the protocol has changed"
        return
    sealed, now = store.get_json(run.evidence_sha256), manifest(run)
    for key in sorted(sealed["steps"].keys() | now["steps"].keys()):
        if sealed["steps"].get(key) != now["steps"].get(key):
            yield f"step {key} has changed"
    for part in sorted(sealed.keys() - {"steps"}):
        if sealed[part] != now[part]:
            values = f" from {sealed[part]} to {now[part]}" if part == "verdict" else ""
            yield f"the {part} changed{values}"
    yield from _changed_turns(run)
    for sha in artifacts_of(run):
        store.get(sha)


def _changed_turns(run: Run) -> Iterator[str]:
    requests = run.steps.filter(kind="call").values_list("request", flat=True)
    needed, found = {request["turns"] for request in requests.iterator()}, {""}
    for sha, previous, content in run.turns.values_list("sha256", "previous", "content").iterator():
        needed.add(previous)
        found.add(sha)
        if turn_hash(previous, content) != sha:
            yield f"the request text {sha[:12]} has changed"
    yield from (f"the request text {sha[:12]} is missing" for sha in needed - found)


def _wrong_conclusions(run: Run) -> Iterator[str]:
    yield from _differing(recheck_instruments(run))
    if not run.result and run.verdict == "keep":
        yield "the verdict is keep with no confirmation"
    if not (run.result or run.measurements.measurement):
        return
    frozen = run.protocol.frozen
    heldout = get_cases(frozen.cases["heldout"])
    yield from _wrong_scores(run, frozen, heldout)
    if rubric := same_rubric(frozen):
        trials = list(run.trials.filter(stage__in=SIDES))
        yield from _differing(recheck_judged(run, rubric, trials, heldout))
    if not run.result:
        yield from _wrong_measurement(run, frozen, heldout)
        return
    if frozen.is_pairwise:
        yield from _differing(recheck_labelled(run))
    seal, look = (run.steps.get(key=key).result for key in ("seal", "confirm/look"))
    unseen = Unseen.model_validate(seal.get("unseen", {}))
    design = design_of(frozen, heldout, look, seal.get("set_aside", ()), unseen)
    changed = run.sealed.changed_paths if run.sealed else []
    rulings = (rule(run.id, frozen, design, stage, changed) for stage in range(len(design.stages)))
    ruling = next(filter(None, rulings))
    tested = (ruling.confirmation and ruling.confirmation.cases) or len(heldout)
    if run.trials.filter(stage__in=SIDES).count() > 2 * tested * frozen.decision.repeats:
        yield "it went on past the stage that settled it"
    if ruling.verdict != run.verdict:
        yield f"the recorded scores give {ruling.verdict}, not {run.verdict}"
    if frozen.decision.version >= 3:
        recorded, found = (
            [[each.code, each.effect] for each in findings if each.effect != "none"]
            for findings in (run.measurements.warnings, ruling.findings)
        )
        yield from _differing([("the list of findings", recorded, found)])
    readings = [each.model_dump() for each in ruling.guardrails]
    yield from _differing(
        [("the guardrails' reading", run.metrics.get("guardrails", []), readings)]
    )
    recomputed = ruling.confirmation.model_dump(mode="json") if ruling.confirmation else {}
    for name, value in run.confirmation.items():
        if not _same(value, recomputed.get(name)):
            yield f"the confirmation's {name} is {recomputed.get(name)}, not {value}"


def _wrong_measurement(run: Run, frozen: Frozen, heldout: Sequence[Case]) -> Iterator[str]:
    found, ruling = read_measurement(run.id, frozen, heldout)
    floors = [each.model_dump() for each in ruling.guardrails]
    yield from _differing(
        [
            ("the measurement", run.metrics["measurement"], found.model_dump()),
            ("the guardrails' reading", run.metrics.get("guardrails", []), floors),
        ]
    )


def _differing(rechecks: Iterable[Recheck]) -> Iterator[str]:
    for what, recorded, recomputed in rechecks:
        if not _same(recorded, recomputed):
            yield f"{what} is {shorten(str(recomputed), 200)}, not {shorten(str(recorded), 200)}"


def _wrong_scores(run: Run, frozen: Frozen, heldout: Sequence[Case]) -> Iterator[str]:
    trials = run.trials.filter(stage__in=SIDES)
    scored = trials.exclude(reply_key="").values_list("reply_key", "position", "score", "details")
    by_reply = {key: (n, score, details.get("checks")) for key, n, score, details in scored}
    if not by_reply:
        return
    scorer = build_scorer(frozen.scorer)
    if not scorer.recomputable:  # It would run code that the record names.
        yield f"its trials claim that the {scorer.name} scorer can be recomputed"
        return
    for key, result in run.steps.filter(kind="call").values_list("key", "result").iterator():
        if key in by_reply:
            (position, recorded, checks), reply = by_reply.pop(key), Reply.model_validate(result)
            score = flaw_score(reply) or scorer.score(
                scorer.read(reply), heldout[position].expected
            )
            if not _same(score.value, recorded):
                yield f"the reply of {key} scores {score.value}, not {recorded}"
            elif not reply.flaw and not _same(score.details.get("checks"), checks):
                yield f"the reply of {key} passes other checks than are recorded"
    yield from (f"the reply of {key} is missing" for key in by_reply)


def _same(one: Json, other: Json) -> bool:
    """Equal, but for the last digits, which another version of SciPy may round otherwise."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_same(value, other.get(name)) for name, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, abs_tol=1e-9)
    return bool(one == other)
