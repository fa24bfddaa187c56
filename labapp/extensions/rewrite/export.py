"""A run's rewrites as chat fine-tuning JSONL, for training a small student."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from labapp.base.artifacts import store
from labapp.evidence.opened_cases import open_tested_cases
from labapp.extensions.rewrite import turns
from labapp.runs.models import Run
from methods.core.bundle import Bundle
from methods.core.chat import assistant
from methods.core.errors import AssayError
from methods.core.wording import count, suggest
from methods.rewrite.profile import NO_PROMPTS, Profile, read_profile, starter
from methods.rewrite.rewriter import Rewriter

SPLITS_IN_WORDS = {"train": "training", "validation": "validation", "heldout": "held-out"}


@dataclass(frozen=True)
class Export:
    lines: list[str]
    description: str


def training_lines(run: Run, profile: str | None = None, heldout: bool = False) -> list[str]:
    return export_of(run, profile, heldout).lines


def export_of(run: Run, profile: str | None = None, heldout: bool = False) -> Export:
    """One line a turn, asked as `zero_shot` asks, so that the student can run under that profile.

    Turns whose query is only the question again teach nothing, and are left out.
    """
    turns.check_has_rewrites(run)
    if turns.is_scored(run):
        bundle = _teacher(run, profile)
        attempts = list(_attempts(run, bundle, heldout))
        if heldout:
            open_tested_cases(run, None)
    else:
        bundle, attempts = NO_PROMPTS, turns.replayed(run)
        if profile and attempts and profile != attempts[0].profile:
            raise AssayError(f"Run {run} replayed {attempts[0].profile}, and not {profile}.")
    # A recording does not hold its prompts, so its student learns under the built-in one.
    rewriter = Rewriter(starter(Profile()) if bundle.prompts == NO_PROMPTS.prompts else bundle)
    lines: dict[tuple[str, str], str] = {}
    for attempt in attempts:
        if attempt.rewritten and attempt.rewritten.is_a_rewrite and not attempt.initial_fell_back:
            asked = rewriter.messages("initial", attempt.question, attempt.history)
            line = json.dumps({"messages": [*asked, assistant(attempt.rewritten.query)]})
            # Of a turn's repeats, the first is enough.
            lines.setdefault((attempt.turn, json.dumps(asked)), line)
    if not lines:
        more = "" if heldout or not run.confirmation else " outside its held-out turns"
        raise AssayError(f"Run {run} has no rewrites to export{more}.", "not_found")
    splits = dict.fromkeys(turns.SPLIT_OF[each.trial.stage] for each in attempts if each.trial)
    source = " and ".join(SPLITS_IN_WORDS[split] for split in splits) or "recorded"
    return Export(
        list(lines.values()),
        f"{count(len(lines), 'rewrite')} by {attempts[0].profile}, of the {source} turns, as chat "
        "JSONL. First turns are left out, and so are those that fell back to the question.",
    )


def _teacher(run: Run, profile: str | None) -> Bundle:
    """The run's candidate or, without one, the rewriter that did best on validation."""
    ranked = [
        *([run.candidate["sha256"]] if run.candidate else []),
        *run.candidates.order_by("-score", "position").values_list("sha256", flat=True),
        run.protocol.document["baseline"]["sha256"],
    ]
    bundles: dict[str, Bundle] = {}
    for bundle in map(store.get_bundle, dict.fromkeys(ranked)):
        bundles.setdefault(read_profile(bundle).profile, bundle)
    bundles.pop("original", None)
    if not bundles:
        raise AssayError(f"Run {run} has no rewrites to export.", "not_found")
    if profile and profile not in bundles:
        raise AssayError(f"Run {run} has no rewrites by {profile!r}. {suggest(profile, bundles)}")
    return bundles[profile or next(iter(bundles))]


def _attempts(run: Run, bundle: Bundle, heldout: bool) -> Iterator[turns.Attempt]:
    splits = ["train", "validation", *(["heldout"] if heldout else [])]
    trials = run.trials.filter(bundle=bundle.sha256, stage__in=turns.stages(splits))
    return map(turns.Attempt.of, trials.order_by("stage", "position", "repeat", "key").iterator())
