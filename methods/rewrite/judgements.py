"""From turns to cases: each with its relevant passages, or the reason why it is left out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.wording import count, first_few
from methods.rewrite.conversations import Turn
from methods.rewrite.corpus import Corpus, read_qrels
from methods.rewrite.fields import as_text
from methods.rewrite.replay import Recording, one_file
from methods.rewrite.rewriter import dialogue
from methods.rewrite.settings import Column, Dense, Settings

MAX_EMBEDDED = 250_000
"""Every vector is held in memory and compared with every query."""


class Judgements:
    def __init__(self, settings: Settings, files: Mapping[str, bytes]) -> None:
        self._settings = settings
        corpus, qrels = settings.corpus or "", settings.qrels or ""
        self._qrels = read_qrels(qrels, one_file(files, qrels))
        self._passages = Corpus(corpus, one_file(files, corpus)).positions
        if isinstance(settings.retriever, Dense) and len(self._passages) > MAX_EMBEDDED:
            raise AssayError(f"{corpus} has more than the {MAX_EMBEDDED:,} passages to embed.")
        self._recording = settings.replay and Recording(settings.replay, settings.rule, files)

    def cases(self, name: str, turns: Sequence[Turn]) -> list[Case]:
        """Those that cannot be scored have no weight, and say why under `left_out`."""
        self._check_short_ids(turns)
        self._check_recorded(turns)
        seen: dict[str, Turn] = {}
        cases = [self._case(turn, seen.setdefault(turn.key, turn) is not turn) for turn in turns]
        if not any(case.weight for case in cases):
            raise AssayError(
                f"No turn of {name} can be scored. The first, {turns[0].id}, is left out: "
                f"{cases[0].private['left_out']}. The queries in {self._settings.qrels} are: "
                f"{first_few(list(self._qrels), 3) or 'none'}."
            )
        return cases

    def _case(self, turn: Turn, is_repeat: bool) -> Case:
        relevant = self._qrels.get(self._query(turn), {})
        left_out = "repeats an earlier turn" if is_repeat else self._why_left_out(turn, relevant)
        private: dict[str, Json] = {"left_out": left_out} if left_out else {}
        private |= {"history": turn.history, "first": turn.is_first, "relevant": relevant}
        if self._settings.reference and turn.human_rewrite:
            private["human"] = turn.human_rewrite
        if self._recording and not left_out:
            private["recorded"] = asdict(self._recording.rewrites[turn.key])
        return Case(
            id=turn.id,
            input=turn.question,
            expected=first_few(list(relevant)),
            context=dialogue(turn.history),
            variables={} if left_out else self._initial(turn),
            group=turn.group,
            weight=0.0 if left_out else 1.0,
            origin=turn.origin,
            private=private,
        )

    def _query(self, turn: Turn) -> str:
        """The turn's name in the qrels. QReCC's own leave out the source."""
        names = (turn.own_id, turn.id, f"{turn.conversation}_{turn.number}")
        return next((name for name in names if name and name in self._qrels), "")

    def _why_left_out(self, turn: Turn, relevant: Mapping[str, int]) -> str:
        if self._is_leak(turn):
            return "a recorded first turn holds the human rewrite"
        if not relevant:
            return "no relevant passage"
        return "" if any(p in self._passages for p in relevant) else "no relevant passage in corpus"

    def _is_leak(self, turn: Turn) -> bool:
        replay = self._settings.replay
        return bool(replay and turn.is_first and not replay.allow_first_turn_leak)

    def _initial(self, turn: Turn) -> dict[str, str]:
        initial = self._settings.initial
        if not isinstance(initial, Column) or turn.is_first:
            return {}
        if initial.column not in turn.fields:
            raise AssayError(f"{turn.origin} has no {initial.column}, which `initial` names.")
        return {"initial": as_text(turn.origin, initial.column, turn.fields[initial.column] or "")}

    def _check_short_ids(self, turns: Sequence[Turn]) -> None:
        meant = defaultdict(set)
        for turn in turns:
            meant[self._query(turn)].add(turn.id)
        for query, ids in meant.items():
            if query and len(ids) > 1:
                raise AssayError(
                    f"The query {query} in {self._settings.qrels} could mean any of "
                    f"{first_few(sorted(ids))}. Use those names there."
                )

    def _check_recorded(self, turns: Sequence[Turn]) -> None:
        if not (recording := self._recording):
            return
        missing = [t.origin for t in turns if not self._is_leak(t) and t.key not in recording.turns]
        if missing:
            raise AssayError(
                f"The replay has no record for {count(len(missing), 'turn')}: "
                f"{first_few(missing, 5, '; ')}. A record must match on source, conversation, "
                "turn, question and context."
            )
