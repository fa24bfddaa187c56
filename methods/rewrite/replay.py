"""Recorded rewrites, in the layout that InfoCQR published, standing in for a model."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, Field

from methods.core.canonical import Json, sha256
from methods.core.errors import AssayError
from methods.rewrite.conversations import Turn, read_turns
from methods.rewrite.fallback import Rewritten, Rule, as_given, settle, settle_edit
from methods.rewrite.fields import as_text
from methods.rewrite.profile import EDITORS


class Replay(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    file: str
    """QReCC records with their recorded rewrites, in JSON or JSONL."""
    profile: Literal["zero_shot", "few_shot", "edit", "self_edit"]
    """The profile that they were recorded with."""
    sha256: str | None = Field(None, pattern="^[0-9a-fA-F]{64}$")
    """Refuse the file unless it has this hash."""
    allow_first_turn_leak: bool = False
    """Score first turns with their recorded text, which in published files is the human rewrite."""

    @property
    def reply_field(self) -> str:
        return "Editor_rewrite" if self.profile in EDITORS else "GPT_rewrite"


class Recording:
    def __init__(self, replay: Replay, rule: Rule, files: Mapping[str, bytes]) -> None:
        self._replay, self._rule = replay, rule
        data = one_file(files, replay.file)
        self.sha256 = sha256(data)
        if replay.sha256 and replay.sha256.lower() != self.sha256:
            raise AssayError(
                f"replay.sha256 is {replay.sha256}, but the hash of {replay.file} is {self.sha256}."
            )
        every_turn = read_turns(replay.file, data)
        self.turns: dict[str, Turn] = {}
        for turn in every_turn:
            self.turns.setdefault(turn.key, turn)
        self.duplicates = len(every_turn) - len(self.turns)
        self.rewrites = {key: self._rewritten(turn) for key, turn in self.turns.items()}

    def _rewritten(self, turn: Turn) -> Rewritten:
        profile, field = self._replay.profile, self._replay.reply_field
        if turn.is_first:
            leaks = self._replay.allow_first_turn_leak
            query = _reply(turn, field) if leaks else turn.question
            return Rewritten(query, "first_turn_unchanged")
        if profile == "edit":
            initial = as_given(_reply(turn, "T5_rewrite"), turn.question)
        else:
            initial = settle(_reply(turn, "GPT_rewrite"), turn.question, self._rule)
        if profile not in EDITORS:
            return initial
        return settle_edit(_reply(turn, field), initial, self._rule)

    def statuses(self) -> dict[str, int]:
        return dict(Counter(rewritten.status for rewritten in self.rewrites.values()))

    def usage(self) -> Json:
        """What the recording cost whoever made it, as far as its completions say."""
        fields = {self._replay.reply_field}
        fields |= {"GPT_rewrite"} if self._replay.profile == "self_edit" else set()
        values = (turn.fields.get(field) for turn in self.turns.values() for field in fields)
        completions = [value for value in values if isinstance(value, dict)]
        usages = [each["usage"] for each in completions if isinstance(each.get("usage"), dict)]

        def total(name: str) -> int:
            return sum(usage[name] for usage in usages if isinstance(usage.get(name), int))

        return {
            "calls": len(completions),
            "input_tokens": total("prompt_tokens"),
            "output_tokens": total("completion_tokens"),
            "models": sorted({str(each["model"]) for each in completions if each.get("model")}),
        }


def one_file(files: Mapping[str, bytes], name: str) -> bytes:
    if name not in files:
        raise AssayError(f"{name} is a folder. Name one file.")
    return files[name]


def _reply(turn: Turn, field: str) -> str:
    if field not in turn.fields:
        raise AssayError(f"{turn.origin} has no {field}, which this replay's profile needs.")
    value = turn.fields[field]
    if not isinstance(value, str):
        try:
            value = value["choices"][0]["message"].get("content") or ""
        except (AttributeError, LookupError, TypeError):
            raise AssayError(
                f"{turn.origin}: {field} is neither text nor a chat completion."
            ) from None
    return as_text(turn.origin, field, value)
