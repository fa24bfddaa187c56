"""A recorded step in full: what was sent, what came back, and each attempt."""

from collections.abc import Mapping
from typing import TypedDict

from labapp.dialects.apis import DIALECTS, Dialect
from labapp.dialects.application import is_for_application
from labapp.journal.models import Call, Step, Turn
from methods.core.canonical import Json
from methods.core.spend import dollars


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
