"""Calling generated code, wherever it runs: in which order, what is sent and what comes back."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence

from pydantic import BaseModel, ValidationError

from methods.core.cases import Case
from methods.core.chat import Message
from methods.core.rendering.generated.interfaces import GET_CONTEXT, Interface
from methods.core.rendering.prompt import Prompt, whole_input

LOAD_SECONDS = 60
CALL_SECONDS = 10
MOST_BYTES = 100_000
"""Of the text that one call returns."""
LIKELY_CONTEXT_BYTES = 1500
"""For estimates, until trials have been measured."""


class InterfaceError(Exception):
    """Generated code raised, or broke a limit."""


class Answer(BaseModel, frozen=True):
    text: str = ""
    error: str = ""
    alone: bool = False
    """It needs a launch of its own: it calls a model, or holds what copies would share."""

    @property
    def is_fine(self) -> bool:
        return not (self.error or self.alone)


def driver_input(interface: Interface, calls: Sequence[Mapping[str, str]], timed: bool) -> bytes:
    """Untimed calls share one process, so whoever starts it sends one and watches the clock."""
    job = {
        "name": interface.name,
        "load_seconds": LOAD_SECONDS,
        "seconds": CALL_SECONDS if timed else None,
        "most_bytes": MOST_BYTES,
    }
    lines = [job, *({name: call[name] for name in interface.parameters} for call in calls)]
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def read_answers(output: str, calls: int, death: str) -> list[Answer]:
    """The answers that the driver gave, and `death` for the call at which it stopped, if it did."""
    lines = []
    for line in output.split("\n")[: calls + 1]:
        try:
            lines.append(Answer.model_validate_json(line))
        except ValidationError:
            break
    loaded, *answers = lines or [Answer(error=death)]
    if not loaded.is_fine:
        return [loaded] * calls
    return [*answers, Answer(error=death)][:calls]


async def last_messages(
    prompt: Prompt,
    pipeline: Sequence[Interface],
    case: Case,
    call: Callable[[Interface, Mapping[str, str]], Awaitable[str]],
    ask: Callable[[Interface, list[Message]], Awaitable[str]],
) -> list[Message]:
    """The messages of the call that is scored, after any calls that lead up to it."""
    values = {"input": whole_input(case.input, case.context)}
    learned = await call(GET_CONTEXT, values)
    messages = prompt.render(case.given, case.context, case.variables, learned)
    for stage in pipeline:
        text = await call(stage, values)
        messages = prompt.render_stage(text, case.input, case.variables, learned)
        if stage is not pipeline[-1]:
            values[stage.name] = await ask(stage, messages)
    return messages
