"""What a run did with each turn, from its trials or, for a replay alone, from its one artifact."""

from collections.abc import Iterable
from dataclasses import dataclass

from labapp.base.artifacts import store
from labapp.runs.models import Run, Trial
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.rewrite.conversations import History
from methods.rewrite.fallback import Rewritten

SPLIT_OF = {"train": "train", "validation": "validation"} | dict.fromkeys(
    ("baseline", "candidate"), "heldout"
)
"""By a trial's stage."""


@dataclass(frozen=True)
class Attempt:
    """One profile on one turn."""

    turn: str
    profile: str
    question: str
    history: History
    rewritten: Rewritten | None
    """None when the reply was cut off, refused or filtered."""
    trial: Trial | None = None

    @classmethod
    def of(cls, trial: Trial) -> "Attempt":
        return cls._read(trial.case_id, trial.details["profile"], trial.details, trial)

    @classmethod
    def _read(cls, turn: str, profile: str, fields: Json, trial: Trial | None = None) -> "Attempt":
        rewritten = Rewritten.from_json(fields["rewritten"]) if "rewritten" in fields else None
        return cls(turn, profile, fields["question"], fields["history"], rewritten, trial)

    @property
    def status(self) -> str:
        return self.rewritten.status if self.rewritten else self.trial.flaw if self.trial else ""

    @property
    def initial_fell_back(self) -> bool:
        """Whether an editor was given the bare question, for want of a first rewrite."""
        initial = self.rewritten and self.rewritten.initial
        return bool(initial and initial.fell_back)

    @property
    def fell_back(self) -> bool:
        return self.status.endswith("fallback") or self.initial_fell_back

    @property
    def failed(self) -> bool:
        """Whether a reply was set aside, or was of no use."""
        return self.fell_back or not self.rewritten


def is_scored(run: Run) -> bool:
    return bool(run.protocol.frozen.task["name"] == "retrieval")


def check_has_rewrites(run: Run) -> None:
    if run.method != "rewrite" and not is_scored(run):
        raise AssayError(f"Run {run} rewrote no questions.", "not_found")


def replayed(run: Run) -> list[Attempt]:
    """The turns of a run that only post-processed."""
    if not (sha := run.metrics.get("replay", {}).get("turns_sha256")):
        return []
    profile = run.protocol.frozen.method.options["replay"]["profile"]
    return [Attempt._read(turn["id"], profile, turn) for turn in store.get_json(sha)]


def stages(splits: Iterable[str]) -> list[str]:
    wanted = set(splits)
    return [stage for stage, split in SPLIT_OF.items() if split in wanted]
