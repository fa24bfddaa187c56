"""What a program and its model said to each other, read from the calls that the gateway kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from labapp.journal.inspection import dialect_of, request_body
from labapp.journal.models import Step, Turn
from methods.agent.transcript import read_object
from methods.core.canonical import Json
from methods.core.chat import Message, Reply, parts_of

SPEAKERS = {"system": "System prompt", "developer": "System prompt", "tool": "Output"}


@dataclass(frozen=True)
class Round:
    number: str
    key: str
    told: Sequence[Message]
    """What is new to the model: all that follows its own last turn."""
    reply: Reply

    def texts(self) -> Iterator[tuple[str, str]]:
        for turn in self.told:
            speaker = SPEAKERS.get(turn["role"], turn["role"].capitalize())
            for part in parts_of(turn):
                yield speaker, part["text"] if part["type"] == "text" else "(an image)"

    def tool_calls(self) -> Iterator[tuple[str, list[tuple[str, Json]]]]:
        for call in self.reply.tool_calls:
            yield call.name, list((read_object(call.arguments) or {"": call.arguments}).items())


def last_attempt(steps: QuerySet[Step], key: str) -> QuerySet[Step]:
    """The calls under this key. Those of an attempt that was cut off are left out."""
    calls = steps.filter(kind="call", key__startswith=f"{key}/try/").order_by("id")
    last = calls.values_list("key", flat=True).last()
    return calls.filter(key__startswith=f"{last.rpartition('/')[0]}/") if last else calls


def rounds(calls: Sequence[Step]) -> Iterator[Round]:
    known: dict[str, Turn] = {}
    for step in calls:
        body = request_body(step.run_id, step.request, known)
        turns = dialect_of(step.request).conversation(body)
        number = step.key.rpartition("/")[2]
        own = [n for n, turn in enumerate(turns) if turn["role"] == "assistant" and number != "1"]
        told = turns[max(own, default=-1) + 1 :]
        yield Round(number, step.key, told, Reply.model_validate(step.result))
