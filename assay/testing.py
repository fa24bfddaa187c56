"""A Lab in memory, for testing a method with no Django, database or provider."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

from methods.core.bundle import Bundle
from methods.core.canonical import Json, canonical, sha256
from methods.core.cases import Case
from methods.core.chat import Reply, Request
from methods.core.errors import AssayError, OutOfBudget
from methods.core.framework.harness import Outcome
from methods.core.framework.lab import Lab, Validation, Validations
from methods.core.framework.method import Method
from methods.core.framework.task import Task
from methods.core.ledger.automatic_claims import open_root_claim
from methods.core.ledger.ledger import Ledger
from methods.core.rendering.checks import CandidateRules
from methods.core.scoring.base import Scorer
from methods.core.scoring.text import Exact
from methods.core.spend import Budget
from methods.core.stats.decision import Decision
from methods.core.steps import Effect
from methods.tasks.prompt import PromptTask

Model = Callable[[Request], str | Reply]


class MemoryLab:
    """Each role is a function of yours. It keeps a real run's rules on keys, candidates and calls.

    What needs an installation, such as the sandbox, embeddings or heats, it does not have.
    """

    def __init__(
        self,
        baseline: Bundle,
        models: Mapping[str, Model],
        train: Sequence[Case] = (),
        validation: Sequence[Case] = (),
        *,
        scorer: Scorer | None = None,
        task: Task | None = None,
        calls: int = 10_000,
        draft: Bundle | None = None,
        protected: Sequence[str] = (),
        files: Mapping[str, bytes] | None = None,
    ) -> None:
        self.question, self.seed, self.decision = "Is it better?", 1, Decision()
        self.train, self.draft, self.protected, self.files = train, draft, protected, files or {}
        self.ledger, self.budget = Ledger(self.load), Budget(calls=calls)
        self.requests: dict[str, Request] = {}
        self.metrics: dict[str, Json] = {}
        self.skill_folders: Sequence[str] = ()
        self.offered: list[Bundle] = []
        self.conclusion = ""
        self._rules, self._models, self._calls = CandidateRules(baseline, protected), models, calls
        self._validation = [replace(case, group=case.group or case.id) for case in validation]
        scorer = scorer or Exact(name="exact")
        self._harness = (task or PromptTask()).harness(scorer)
        self.shown_answer, self.choices = scorer.shown_answer, scorer.choices()
        self.wants_answer_alone = scorer.wants_answer_alone()
        self._validations = Validations(baseline)
        self._blobs: dict[str, bytes] = {}
        self._keys: set[str] = set()
        self._cut_off: list[str] = []

    def search(self, method: Method) -> Bundle:
        """The candidate that a run would go on to confirm."""
        open_root_claim(self.ledger, self.decision)
        try:
            return asyncio.run(method.search(cast(Lab, self), self._rules.baseline))
        except OutOfBudget:
            return self.best

    @property
    def best(self) -> Bundle:
        return self._validations.best(self._validations.done)

    def problems(self, bundle: Bundle) -> list[str]:
        return self._rules.problems(bundle, self._cut_off)

    async def practise(self, key: str, bundle: Bundle, cases: Sequence[Case]) -> list[Outcome]:
        self._rules.check(bundle, self._cut_off)
        trial = await self._harness.load(steps := cast(Lab, self), key, bundle, cases)
        return [await trial(steps, f"{key}/case/{n}", case) for n, case in enumerate(cases)]

    async def validate(self, key: str, bundle: Bundle, **lineage: object) -> Validation:
        if bundle.sha256 not in (done := self._validations.done):
            outcomes = await self.practise(key, bundle, self._validation)
            done[bundle.sha256] = Validation.of(bundle, self._validation, outcomes)
        return done[bundle.sha256]

    async def offer(self, key: str, bundle: Bundle, **lineage: object) -> None:
        self.offered.append(bundle)

    async def ask(self, key: str, role: str, request: Request) -> Reply:
        if len(self.requests) == self._calls:
            raise OutOfBudget("calls")
        self.requests[self._claim(key)] = request
        said = self._models[role](request)
        reply = Reply(text=said) if isinstance(said, str) else said
        self._cut_off += [reply.text] if reply.flaw == "cut_off" and role != "target" else []
        return reply

    async def record(self, key: str, request: Json, effect: Effect, **kind: object) -> Json:
        self._claim(key)
        return json.loads(canonical(await effect()))

    async def store(self, data: bytes) -> str:
        self._blobs[sha256(data)] = data
        return sha256(data)

    def load(self, sha256: str) -> bytes:
        return self._blobs[sha256]

    def full_key(self, key: str) -> str:
        return key

    def report(self, name: str, value: Json) -> None:
        self.metrics[name] = value

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        """Nobody watches."""

    def conclude(self, sentence: str) -> None:
        self.conclusion = sentence

    def _claim(self, key: str) -> str:
        if key in self._keys:
            raise AssayError(f"The method used the step key {key} twice.", "conflict")
        self._keys.add(key)
        return key
