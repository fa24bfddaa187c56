"""The plan's account of what its held-out cases can prove."""

import math

from pydantic import BaseModel, Field

from labapp.datasets.exposure import readers_of
from labapp.datasets.rows import as_hashes
from labapp.protocols.experiment import Experiment
from labapp.protocols.looks import looks_so_far, shared_look
from methods.core.cases import group_sizes
from methods.core.stats.findings import of_sample_size
from methods.core.stats.interval import effective_groups
from methods.core.stats.power import (
    OFTEN_PASSES,
    OFTEN_STOPS,
    chance_of_passing,
    detectable_gain,
    groups_to_pass,
    smallest_loss_limit,
)
from methods.core.stats.stages import SHARES_OF_ERROR
from methods.core.stats.unseen import Unseen
from methods.core.wording import count, first_few

COARSE_GAIN = 0.2


class Power(BaseModel, frozen=True):
    groups: int
    look: int
    detectable_gain: float | None
    smallest_loss_limit: float | None
    effective_groups: int
    """How many equal groups would tell as much."""
    cases_met: int
    """The held-out cases that earlier confirmations have met."""
    cases_that_count: int
    """The held-out cases on which a gain still proves something."""
    cases_left_out: int = 0
    """The held-out cases that are not tested, since they were trained on or read."""
    detectable_loss: float | None = None
    """What `--require no-harm` stops nine times in ten. This and the next two are for gates."""
    harmless_passes: float | None = None
    """How often a harmless edit would stay within the loss limit."""
    groups_enough: int | None = None
    """For it to do so 19 times in 20."""
    too_few: list[str] = Field([], exclude=True)
    """Why these cases could not show a saving."""

    @property
    def as_a_gate(self) -> list[str]:
        said = []
        if self.harmless_passes is not None:
            said.append(
                "If one answer in ten flips by chance, an equally good version stays within the "
                f"loss limit {self.harmless_passes:.0%} of the time."
            )
        if self.groups_enough and (self.harmless_passes or 0) < OFTEN_PASSES:
            said.append(f"About {self.groups_enough:,} distinct cases would make that 95%.")
        if self.detectable_loss:
            said.append(
                "--require no-harm passes a harmless edit, and stops a loss of "
                f"{self.detectable_loss * 100:.0f} points 9 times in 10."
            )
        return said

    @property
    def shown_loss_limit(self) -> float:
        """Rounded up, so that a user who copies it gets a limit that could pass."""
        return math.ceil((self.smallest_loss_limit or 0) * 1000) / 1000


def power_of(experiment: Experiment, unseen: Unseen) -> Power:
    heldout = experiment.cases("heldout")
    decision = experiment.decision
    left_out = unseen.left_out
    tested = [case for n, case in enumerate(heldout) if n not in left_out]
    groups = group_sizes(tested, decision.by_cases)
    counting = len(tested) - len(unseen.opened | unseen.edited)
    looks = looks_so_far(experiment, experiment.named_candidate, left_out)
    look = shared_look(experiment) or 1 + looks.number
    alpha, on_cost = decision.alpha(look), decision.saves
    alpha *= SHARES_OF_ERROR[decision.version][-1] if decision.stop_early else 1
    limits_loss = on_cost or decision.loss_limit is not None
    limit, is_a_gate = decision.loss_limit, not on_cost and (limits_loss or not decision.sealed)
    gain = detectable_gain(groups, alpha, 0 if on_cost else decision.minimum_effect)
    # Only the gain that falls on the other cases counts.
    gain = gain * len(tested) / counting if gain and counting else None
    harm = detectable_gain(groups, decision.alpha(1), power=OFTEN_STOPS) if is_a_gate else None
    return Power(
        groups=len(groups),
        effective_groups=round(effective_groups(groups)),
        look=look,
        cases_met=looks.cases_met,
        cases_that_count=counting,
        cases_left_out=len(left_out),
        detectable_gain=gain if gain and gain <= 1 else None,
        smallest_loss_limit=smallest_loss_limit(groups, alpha) if limits_loss else None,
        detectable_loss=harm,
        harmless_passes=chance_of_passing(groups, alpha, limit) if limit else None,
        groups_enough=groups_to_pass(groups, alpha, limit) if limit else None,
        too_few=[each.message for each in of_sample_size(groups, decision, alpha)],
    )


def power_warnings(experiment: Experiment, power: Power, unseen: Unseen) -> list[str]:
    any_seen = unseen.left_out | unseen.opened | unseen.edited
    warnings = [_seen(experiment, power, unseen)] if any_seen else []
    warnings += [unseen.removal] if unseen.removed else []
    warnings += power.too_few
    if (power.smallest_loss_limit or 0) > (experiment.decision.loss_limit or 0):
        warnings.append(
            "Even the very same answers would not pass this `loss_limit`. These cases need one "
            f"of at least {power.shown_loss_limit} ({power.shown_loss_limit * 100:.1f} points)."
        )
    if power.effective_groups < power.groups / 2:
        warnings.append(
            f"A few groups hold most of the held-out cases, so these {power.groups:,} groups tell "
            f"as much as {power.effective_groups:,} equal ones would."
        )
    if not experiment.decision.saves and (power.detectable_gain or 1) > COARSE_GAIN:
        is_stricter = experiment.decision.sealed and power.look > 1
        when = f" at look {power.look}" if is_stricter else ""
        warnings.append(
            f"{power.groups} distinct held-out cases are unlikely to prove a gain of 20 points or "
            f"less{when}. Add fresh held-out cases to see smaller ones."
        )
    return warnings


def _seen(experiment: Experiment, power: Power, unseen: Unseen) -> str:
    heldout = count(len(experiment.cases("heldout")), "held-out case")
    said = [f"Of {heldout}, {power.cases_that_count:,} can still show a gain."]
    if unseen.left_out:
        said.append(f"{len(unseen.left_out):,} were trained on or read, and are set aside.")
    said += unseen.discounts()
    keys = experiment.heldout_rows.keys_at([*unseen.left_out, *unseen.opened])
    if readers := readers_of(as_hashes(keys)):
        said.append(f"They were opened by {first_few(readers)}.")
    return " ".join([*said, "Add fresh cases, or have a reviewer accept the change as unproven."])
