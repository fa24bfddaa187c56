"""One batch of ACE: answer, reflect and curate."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from methods.ace.block import playbook_file, with_playbook
from methods.ace.curation import Curation, Reflection, apply_operations, text_problem, tidy
from methods.ace.playbook import Playbook
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.chat import Request, system, user
from methods.core.concurrency import in_order
from methods.core.structured import first_json, read_reply
from methods.core.wording import one_line, shorten
from methods.framework.harness import Outcome
from methods.framework.lab import Lab

if TYPE_CHECKING:
    from methods.ace.method import Ace


class Tally:
    """The figures that the run shows under `metrics`."""

    def __init__(self, lab: Lab, online: bool) -> None:
        self._lab, self._online = lab, online
        self._cases, self._total = 0, 0.0
        self._running: list[Json] = []
        self._dropped: list[str] = []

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


@dataclass(frozen=True)
class Learner:
    """The paper's three roles: the generator (the target), the reflector and the curator."""

    options: "Ace"
    lab: Lab
    baseline: Bundle
    tally: Tally

    async def answer_and_reflect(
        self, key: str, playbook: Playbook, cases: Sequence[Case]
    ) -> list[Reflection]:
        outcomes = await self.lab.practise(key, with_playbook(self.baseline, playbook), cases)
        self.tally.scored(outcomes)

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
        is_known_right = self.options.labels and outcome.score == 1
        return is_known_right and not playbook.bullets and self.options.version > 1

    async def _study(
        self, key: str, playbook: Playbook, case: Case, outcome: Outcome
    ) -> Reflection | None:
        reflection = await self._reflect(f"{key}/reflector/0", playbook, case, outcome)
        # Without labels nobody may know that an answer was wrong, so none is tried again.
        for round_ in range(1, 1 + self.options.max_rounds * self.options.labels):
            if outcome.score == 1 or not reflection or text_problem(one_line(reflection.lesson)):
                break
            hinted = with_playbook(
                self.baseline, playbook.add("others", one_line(reflection.lesson))
            )
            if self.lab.problems(hinted):
                break
            [outcome] = await self.lab.practise(f"{key}/round/{round_}", hinted, [case])
            if outcome.score != 1:
                step = f"{key}/reflector/{round_}"
                reflection = await self._reflect(step, playbook, case, outcome) or reflection
        return reflection

    async def _reflect(
        self, key: str, playbook: Playbook, case: Case, outcome: Outcome
    ) -> Reflection | None:
        attempt = {
            "context": case.context,
            "input": case.input,
            **case.variables,
            "answer": outcome.answer,
            "feedback": outcome.feedback if self.options.labels else "",
        }
        shown = {name: shorten(text, 12_000) for name, text in attempt.items() if text}
        request = self._request("reflector", playbook, shown, Reflection)
        return read_reply(await self.lab.ask(key, "reflector", request), Reflection)

    async def curate(
        self, key: str, playbook: Playbook, reflections: Sequence[Reflection]
    ) -> Playbook:
        lessons = [r.model_dump(exclude={"helpful", "harmful"}) for r in reflections if r.lesson]
        if not lessons:
            return playbook
        request = self._request("curator", playbook, {"reflections": lessons}, Curation)
        reply = await self.lab.ask(f"{key}/curator", "curator", request)
        # Read one by one, so that a malformed operation does not take the others with it.
        operations = None if reply.flaw else (first_json(reply.text) or {}).get("operations")
        if not isinstance(operations, list):
            self.tally.dropped(key, [f"the curator's reply was {reply.flaw or 'unreadable'}"])
            return playbook
        changed, dropped = apply_operations(playbook, operations)
        candidate = with_playbook(self.baseline, tidy(changed, self.options.max_tokens))
        problems = self.lab.problems(candidate)
        self.tally.dropped(key, dropped + problems)
        return playbook if problems else changed

    async def checkpoint(self, key: str, playbook: Playbook, parent: Bundle, note: str) -> Bundle:
        candidate = with_playbook(self.baseline, playbook)
        if problems := self.lab.problems(candidate):
            self.tally.dropped(key, problems)
            return parent
        await self.lab.validate(key, candidate, parent=parent, note=note)
        return candidate

    def _request(
        self, role: str, playbook: Playbook, data: Json, shape: type[Reflection | Curation]
    ) -> Request:
        # What a batch shares goes first, where a provider's prompt cache can reuse it.
        bare = with_playbook(self.baseline, Playbook())
        task = shorten("\n\n".join(map(bare.text, bare.prompts)), 12_000)
        if len(bare.prompts) > 1 and self.options.version > 1:
            task = _by_name(bare)
        brief = self.options.prompt(role, task=task, playbook=str(playbook) or "(empty)")
        return Request([system(brief), user(json.dumps(data, ensure_ascii=False))], shape.shape())


def _by_name(bundle: Bundle) -> str:
    """Each file has an equal share of the room, so that a long one hides no other."""
    room = 12_000 // len(bundle.prompts)
    files = (f'<file name="{p}">\n{shorten(bundle.text(p), room)}\n</file>' for p in bundle.prompts)
    where = f"The playbook is part of {playbook_file(bundle)}, and only its reader will see it."
    return "\n\n".join([*files, where])
