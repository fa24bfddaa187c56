"""A harness runs a bundle on a case and scores it. Search and confirmation share one."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.chat import Reply, Request
from methods.core.steps import Steps
from methods.rendering.generated.calls import LIKELY_CONTEXT_BYTES, InterfaceError
from methods.rendering.generated.interfaces import has_code, pipeline_of
from methods.rendering.generated.sandboxed import SandboxedPrompt
from methods.rendering.prompt import Prompt
from methods.scoring.base import Score, Scorer


@dataclass(frozen=True, slots=True)
class Outcome:
    """One trial of one bundle on one case."""

    score: float | None
    """In [0, 1], or None when it is unknown."""
    answer: str = ""
    extracted: str = ""
    feedback: str = ""
    flaw: str = ""
    """Why the bundle gave no usable answer, if it did not."""
    reply_key: str = ""
    """The step whose reply gives this score under the frozen scorer, so that verifying can
    recompute it. Empty when the score took code or a corpus to produce."""
    details: Mapping[str, Json] = field(default_factory=dict)
    """Anything else that the harness wants kept with the trial."""


Trial = Callable[[Steps, str, Case], Awaitable[Outcome]]
"""Runs one case. Its steps go under the given key, through the given Steps, which meters them."""


@dataclass(frozen=True)
class TrialSize:
    """What one trial will likely ask of one role, for estimates before any is measured."""

    role: str
    calls: float
    prompt_bytes: float
    reply_bytes: float


class Harness(Protocol):
    async def load(self, steps: Steps, key: str, bundle: Bundle, cases: Sequence[Case]) -> Trial:
        """Do what is shared by these cases once, and give the function that runs one."""

    def size(self, bundle: Bundle, cases: Sequence[Case]) -> list[TrialSize]:
        """The likely size of one trial, averaged over these cases. It performs no step."""


def flaw_score(reply: Reply) -> Score | None:
    """The bundle answers for a flawed reply: it scores 0 and stays in the denominator."""
    if not reply.flaw:
        return None
    return Score(0.0, "", f"No usable answer: the reply was {reply.flaw.replace('_', ' ')}.")


async def score_reply(steps: Steps, key: str, scorer: Scorer, case: Case, reply: Reply) -> Outcome:
    """The outcome of a trial whose last call was made under `{key}/target`."""
    score = flaw_score(reply) or await scorer.grade(steps, key, case, reply.text)
    return Outcome(
        score=score.value,
        answer=reply.text,
        extracted=score.extracted,
        feedback=score.feedback,
        flaw=reply.flaw or "",
        reply_key=f"{key}/target" if scorer.recomputable else "",
        details=score.details,
    )


class PromptHarness:
    """Calls the target as an application would."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer

    async def load(self, steps: Steps, key: str, bundle: Bundle, cases: Sequence[Case]) -> Trial:
        prompt = Prompt(bundle)
        coded = await SandboxedPrompt.load(steps, key, bundle, cases) if has_code(bundle) else None

        async def trial(steps: Steps, key: str, case: Case) -> Outcome:
            try:
                messages = (
                    await coded.last_messages(steps, key, case)
                    if coded
                    else prompt.messages(case.input, case.context, case.variables)
                )
            except InterfaceError as error:
                return Outcome(0.0, feedback=str(error), flaw="interface_error")
            reply = await steps.ask(f"{key}/target", "target", Request(messages))
            return await score_reply(steps, key, self.scorer, case, reply)

        return trial

    def size(self, bundle: Bundle, cases: Sequence[Case]) -> list[TrialSize]:
        prompt = Prompt(bundle)
        sent = sum(
            len(message["content"].encode()) + 16
            for case in cases
            for message in prompt.messages(case.input, case.context, case.variables)
        )
        expected = sum(len(case.expected.encode()) for case in cases)
        # Even a one-word answer tends to come with a few words around it.
        calls, learned = len(pipeline_of(bundle)) or 1, LIKELY_CONTEXT_BYTES * has_code(bundle)
        return [TrialSize("target", calls, sent / len(cases) + learned, expected / len(cases) + 32)]
