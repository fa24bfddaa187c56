"""Waiting for people to label the pairs of replies that differ, and scoring by their labels."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from labapp.datasets.exposure import expose
from labapp.datasets.models import Exposure
from labapp.datasets.rows import Rows
from labapp.engine.trials import FinishedTrial
from labapp.journal import keys
from labapp.journal.journal import Journal
from labapp.labels import models as stored
from labapp.runs.models import SIDES
from methods.core.canonical import Json
from methods.core.images import image_urls
from methods.core.scoring.base import Score
from methods.core.scoring.human import Label, Place, by_place, evident_lead, lead_of, shares
from methods.core.wording import count

Sides = Mapping[str, FinishedTrial]


async def ask_people(
    journal: Journal, stage: int, tried: Mapping[Place, Sides], rows: Rows
) -> list[Label]:
    """Pauses the run until each pair that needs one has a label."""
    key = keys.labels(stage)
    differing = {place: both for place, both in sorted(tried.items()) if _evident(both) is None}

    async def collect() -> Json:
        shown = rows.keys_at(position for position, _ in differing)
        await journal.writer.call(partial(expose, Exposure.Kind.OPENED, shown))
        labels = await journal.writer.call(partial(_offer, journal.run_id, key, differing))
        if left := len(differing) - len(by_place(labels)):
            raise journal.stop_signal.pause(
                f"It waits for labels on {left:,} of the {count(len(differing), 'pair')} whose "
                f"replies differ. Give them on its page, or with `assay labels {journal.run_id}`, "
                "then resume."
            )
        return [label.model_dump() for label in labels]

    recorded = await journal.record(key, list(differing), collect, kind=stored.STEP_KIND)
    return [Label.model_validate(label) for label in recorded]


def scored(both: Sides, labels: Sequence[Label]) -> Sides:
    lead = _evident(both)
    values = shares(lead_of(labels) if lead is None else lead)
    said = " ".join(f"{label.author}: {label.prefers}." for label in labels)
    return {
        side: replace(
            each, outcome=replace(each.outcome, score=value, feedback=said or each.outcome.feedback)
        )
        for side, value in zip(SIDES, values, strict=True)
        for each in [both[side]]
    }


def _evident(both: Sides) -> int | None:
    outcomes = (both[side].outcome for side in SIDES)
    return evident_lead(*(Score(0 if o.flaw else o.score, o.extracted, "") for o in outcomes))


def _offer(run_id: str, key: str, differing: Mapping[Place, Sides]) -> list[Label]:
    pairs = (_blind(run_id, key, place, both) for place, both in differing.items())
    stored.BlindPair.objects.bulk_create(pairs, ignore_conflicts=True)
    given = stored.Label.objects.filter(pair__run_id=run_id, pair__step=key).order_by("id")
    return [label.unblinded() for label in given.select_related("pair", "author")]


def _blind(run_id: str, key: str, place: Place, both: Sides) -> stored.BlindPair:
    # Not by the run's seed, which anyone can read.
    sides, case = secrets.SystemRandom().sample(SIDES, 2), both["baseline"].case
    parts = (case.context, case.input, *case.variables.values())
    return stored.BlindPair(
        run_id=run_id,
        step=key,
        position=place[0],
        repeat=place[1],
        input="\n\n".join(filter(None, dict.fromkeys(parts))),
        images=image_urls(case.messages),
        left=both[sides[0]].outcome.extracted,
        right=both[sides[1]].outcome.extracted,
        candidate_is_left=sides[0] == "candidate",
    )
