"""Recorded steps in full: what was sent, what came back, each attempt, and whole conversations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

from django.db.models import QuerySet

from labapp.dialects.apis import DIALECTS, Dialect
from labapp.dialects.application import is_for_application
from labapp.journal.models import Call, Step, Turn
from methods.agent.transcript import read_object
from methods.core.canonical import Json
from methods.core.chat import Message, Reply, parts_of
from methods.core.spend import dollars

SPEAKERS = {"system": "System prompt", "developer": "System prompt", "tool": "Output"}


class Attempt(TypedDict):
    attempt: int
    state: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    usd: str
    error: str


class StepObject(TypedDict):
    key: str
    kind: str
    request: Json
    conversation: list[Json]
    """A model call's turns in the form of Chat Completions, whichever API carried them."""
    result: Json
    attempts: list[Attempt]


def step_object(step: Step) -> StepObject:
    chained = isinstance(step.request, dict) and {"turns", "seed"} <= step.request.keys()
    calls = Call.objects.filter(run_id=step.run_id, key=step.key).order_by("attempt")
    body = request_body(step.run_id, step.request) if chained else step.request
    is_chat = chained and "model" in body and ("messages" in body or "api" in step.request)
    return {
        "key": step.key,
        "kind": step.kind,
        "request": body,
        "conversation": dialect_of(step.request).conversation(body) if is_chat else [],
        "result": step.result,
        "attempts": [
            {
                "attempt": call.attempt,
                "state": call.state,
                "input_tokens": call.input_tokens,
                "output_tokens": call.output_tokens,
                "cached_tokens": call.cached_tokens,
                "usd": dollars(call.picodollars),
                "error": call.error,
            }
            for call in calls
        ],
    }


def request_body(
    run_id: str, request: Mapping[str, Json], known: dict[str, Turn] | None = None
) -> dict[str, Json]:
    """The body that a recorded call sent. Calls that share `known` read each turn only once."""
    contents, sha, known = [], request["turns"], {} if known is None else known
    while sha:
        turn = known[sha] = known.get(sha) or Turn.objects.get(run_id=run_id, sha256=sha)
        contents.append(turn.content)
        sha = turn.previous
    settings, *messages = reversed(contents)
    seed = {} if request["seed"] is None else {"seed": request["seed"]}
    if is_for_application(settings):
        return {**messages[0], **settings, **seed}
    turns = dialect_of(request).turns
    return {**settings, **seed, **({turns: messages} if messages else {})}


def dialect_of(request: Mapping[str, Json]) -> Dialect:
    return DIALECTS[request.get("api", "chat")]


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
