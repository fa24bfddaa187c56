"""One batch of ACE: answer, reflect and curate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from methods.ace.block import with_playbook, with_rules
from methods.ace.curation import Reflection, apply_operations, tag, text_problem, tidy
from methods.ace.losses import Scores, culprit
from methods.ace.options import AceOptions
from methods.ace.playbook import Playbook
from methods.ace.requests import ROOM, Requests, Rule
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.concurrency import in_order
from methods.core.framework.harness import Outcome
from methods.core.framework.lab import Lab, correction, work_of
from methods.core.scoring.confusion import are_short_and_recur
from methods.core.structured import first_json, read_reply
from methods.core.wording import as_rule, one_line, shorten

SHARE_RECHECKED = 0.5
"""Of a batch's size: how many cases that were right are tried again after its change."""
MOST_MENDS = 2


def are_labels(train: Sequence[Case]) -> bool:
    """Short answers that recur. Checks and other JSON are none, even if they are all alike."""
    answers = {case.expected for case in train}
    are_plain = all(each and each[0] not in "[{" for each in answers)
    return are_plain and are_short_and_recur(answers, len(train))


class Tally:
    """The figures that the run shows under `metrics`."""

    def __init__(self, lab: Lab, online: bool) -> None:
        self._lab, self._online = lab, online
        self._cases, self._total = 0, 0.0
        self._running: list[Json] = []
        self._dropped: list[str] = []
        self._undone: list[str] = []
        self.refusals: list[Sequence[str]] = []
        """For each batch whose rules were refused since any were accepted, the reasons."""

    def scored(self, outcomes: Sequence[Outcome]) -> None:
        self._cases += len(outcomes)
        self._total += sum(outcome.score or 0 for outcome in outcomes)
        if self._online:
            score = self._total / self._cases
            self._running.append({"cases": self._cases, "score": score})
            self._lab.report("online", {"score": score, "running": self._running})

    def dropped(self, key: str, reasons: Sequence[str]) -> None:
        self._dropped += [f"{key}: {reason}" for reason in reasons]
        self._lab.report("dropped", self._dropped)

    def undone(self, rule: str) -> None:
        self._undone.append(rule)
        self._lab.report("undone", self._undone)


@dataclass(frozen=True)
class Learner:
    """The paper's three roles: the generator (the target), the reflector and the curator."""

    options: AceOptions
    lab: Lab
    baseline: Bundle
    tally: Tally
    scores: Scores = field(default_factory=Scores)
    _bundles: dict[tuple[str, ...], Bundle] = field(default_factory=dict)

    roles: ClassVar[tuple[str, ...]] = ("reflector", "curator")
    share_reflected: ClassVar[float] = 1
    """Of the answers, for the plan's estimate."""

    @property
    def _requests(self) -> Requests:
        return Requests(self.options, self.baseline)

    def bundle(self, playbook: Playbook) -> Bundle:
        """One for each list of rules, so that other counts alone are never validated."""
        if playbook.rules not in self._bundles:
            self._bundles[playbook.rules] = self._written(playbook)
        return self._bundles[playbook.rules]

    def _written(self, playbook: Playbook) -> Bundle:
        return with_playbook(self.baseline, playbook)

    async def learn(self, key: str, playbook: Playbook, cases: Sequence[Case]) -> Playbook:
        outcomes = await self._answer(key, playbook, cases)
        self.tally.scored(outcomes)
        changed = await self._revised(key, playbook, cases, outcomes)
        if not self.options.labels or changed.rules == playbook.rules:
            return changed
        return await self._without_losses(key, playbook, changed)

    async def _without_losses(self, key: str, before: Playbook, after: Playbook) -> Playbook:
        """Try the change on cases that were right. Mend what it broke, or else drop the rule."""
        number = math.ceil(self.options.batch_size * SHARE_RECHECKED)
        at_risk = self.scores.most_at_risk(sorted({*before.rules} ^ {*after.rules}), number)
        mended = after
        broken, outcomes = await self._missed(f"{key}/recheck", after, at_risk)
        for attempt in range(1, MOST_MENDS + 1):
            if not broken:
                break
            step, earlier = f"{key}/mend/{attempt}", mended
            mended = await self._revised(step, earlier, broken, outcomes)
            if mended.rules == earlier.rules:
                break
            # All of them again, since a mend can break another case.
            broken, outcomes = await self._missed(f"{step}/recheck", mended, at_risk)
        new = [bullet for bullet in mended.bullets if bullet.text not in before.rules]
        for case, outcome in zip(broken, outcomes, strict=True):
            if (rule := culprit(new, case, outcome)) and mended.get(rule.id):
                self.tally.undone(rule.text)
                old = before.get(rule.id)
                mended = mended.put(old) if old else mended.without(rule.id)
        return after if self.lab.problems(self.bundle(mended)) else mended

    async def _missed(
        self, key: str, playbook: Playbook, cases: Sequence[Case]
    ) -> tuple[list[Case], list[Outcome]]:
        outcomes = await self._answer(key, playbook, cases) if cases else []
        missed = [n for n, outcome in enumerate(outcomes) if outcome.score not in (1, None)]
        return [cases[n] for n in missed], [outcomes[n] for n in missed]

    async def _answer(self, key: str, playbook: Playbook, cases: Sequence[Case]) -> list[Outcome]:
        outcomes = await self.lab.practise(key, self.bundle(playbook), cases)
        self.scores.note(cases, outcomes)
        return outcomes

    async def _revised(
        self, key: str, playbook: Playbook, cases: Sequence[Case], outcomes: Sequence[Outcome]
    ) -> Playbook:
        reflections = await self._reflections(key, playbook, cases, outcomes)
        curated = await self._curate(key, tag(playbook, reflections), reflections)
        return tidy(curated, self.options.max_tokens)

    async def _reflections(
        self, key: str, playbook: Playbook, cases: Sequence[Case], outcomes: Sequence[Outcome]
    ) -> list[Reflection]:
        async def study(index: int, case: Case) -> Reflection | None:
            if self._teaches_nothing(playbook, outcomes[index]):
                return Reflection(lesson="")
            return await self._study(f"{key}/case/{index}", playbook, case, outcomes[index])

        reflections = await in_order(study, cases)
        unread = [f"case {i}: unreadable reflection" for i, r in enumerate(reflections) if not r]
        self.tally.dropped(key, unread)
        return [reflection for reflection in reflections if reflection]

    def _teaches_nothing(self, playbook: Playbook, outcome: Outcome) -> bool:
        """A right answer is reflected on only to credit the bullets that led to it."""
        return self.options.labels and outcome.score == 1 and not playbook.bullets

    async def _study(
        self, key: str, playbook: Playbook, case: Case, outcome: Outcome
    ) -> Reflection | None:
        reflection = await self._reflect(f"{key}/reflector/0", playbook, case, outcome)
        # Without labels nobody may know that an answer was wrong, so none is tried again.
        for round_ in range(1, 1 + self.options.max_rounds * self.options.labels):
            if outcome.score == 1 or not reflection or text_problem(one_line(reflection.lesson)):
                break
            lesson = one_line(reflection.lesson)
            hinted = self.bundle(playbook.add("others", lesson))
            if self.lab.problems(hinted):
                break
            [outcome] = await self.lab.practise(f"{key}/round/{round_}", hinted, [case])
            if outcome.score != 1:
                step = f"{key}/reflector/{round_}"
                reflection = (
                    await self._reflect(step, playbook, case, outcome, lesson) or reflection
                )
        return reflection

    async def _reflect(
        self, key: str, playbook: Playbook, case: Case, outcome: Outcome, tried: str = ""
    ) -> Reflection | None:
        attempt = {
            "context": case.context,
            "input": case.input,
            **case.variables,
            "lesson to correct and give again in full": tried,
            **work_of(outcome),
            "feedback": outcome.feedback if self.options.labels else "",
        }
        if self.options.labels:
            attempt["right answer"] = correction(self.lab, case, outcome)
        shown = {name: shorten(text, ROOM) for name, text in attempt.items() if text}
        return await self._ask_reflector(key, playbook, shown)

    async def _ask_reflector(
        self, key: str, playbook: Playbook, attempt: dict[str, str]
    ) -> Reflection | None:
        request = self._requests.reflection(playbook, attempt)
        return read_reply(await self.lab.ask(key, "reflector", request), Reflection)

    async def _curate(
        self, key: str, playbook: Playbook, reflections: Sequence[Reflection]
    ) -> Playbook:
        lessons = [reflection for reflection in reflections if reflection.lesson]
        if not lessons or not (operations := await self._operations(key, playbook, lessons)):
            return playbook
        changed, dropped = apply_operations(playbook, operations)
        candidate = self.bundle(tidy(changed, self.options.max_tokens))
        problems = self.lab.problems(candidate)
        self.tally.dropped(key, dropped + problems)
        self.tally.refusals = [*self.tally.refusals, problems] if problems else []
        return playbook if problems else changed

    async def _operations(
        self, key: str, playbook: Playbook, lessons: list[Reflection]
    ) -> list[Json]:
        request = self._requests.curation(playbook, lessons)
        reply = await self.lab.ask(f"{key}/curator", "curator", request)
        # Read one by one, so that a malformed operation does not take the others with it.
        operations = None if reply.flaw else (first_json(reply.text) or {}).get("operations")
        if isinstance(operations, list):
            return operations
        self.tally.dropped(key, [f"the curator's reply was {reply.flaw or 'unreadable'}"])
        return []

    async def checkpoint(self, key: str, playbook: Playbook, parent: Bundle, note: str) -> Bundle:
        candidate = self.bundle(playbook)
        if problems := self.lab.problems(candidate):
            self.tally.dropped(key, problems)
            return parent
        await self.lab.validate(key, candidate, parent=parent, note=note)
        return candidate


class LeanLearner(Learner):
    """For labels, or a small optimiser. Each mistake adds one short rule, with no curator."""

    roles = ("reflector",)
    share_reflected = 0.5

    def _written(self, playbook: Playbook) -> Bundle:
        """It counts nothing, so it leaves no file of counts."""
        return with_rules(self.baseline, playbook)

    def _teaches_nothing(self, playbook: Playbook, outcome: Outcome) -> bool:
        return self.options.labels and outcome.score == 1

    async def _ask_reflector(
        self, key: str, playbook: Playbook, attempt: dict[str, str]
    ) -> Reflection | None:
        reply = await self.lab.ask(key, "reflector", self._requests.rule(playbook, attempt))
        if not (rule := read_reply(reply, Rule)):
            return read_reply(reply, Reflection)
        # The label is known, and a small model at times writes another.
        label = attempt.get("right answer") if self._answers_with_labels else None
        return Reflection(lesson=as_rule(rule.when, label or rule.then))

    @cached_property
    def _answers_with_labels(self) -> bool:
        lab = self.lab
        return bool(lab.choices) or (lab.wants_answer_alone and are_labels(lab.train))

    async def _operations(
        self, key: str, playbook: Playbook, lessons: list[Reflection]
    ) -> list[Json]:
        return [{"op": "add", "section": "strategies", "text": r.lesson} for r in lessons]
