"""Request bodies as chains of turns: the settings first, then each message."""

from collections.abc import Mapping

from labapp.dialects.apis import DIALECTS, Dialect
from labapp.dialects.application import is_for_application
from labapp.journal.models import Turn
from methods.core.canonical import Json, digest

Link = tuple[str, str, Json]
"""A turn's hash, the hash of the one before it, and its content."""


def turn_hash(previous: str, content: Json) -> str:
    return digest([previous, content])


def chain(body: Mapping[str, Json], turns: str = "messages") -> list[Link]:
    """The seed is left out: it differs for every call, and would keep any two from sharing."""
    settings = {name: value for name, value in body.items() if name not in (turns, "seed")}
    contents = [settings, *body.get(turns, ())]
    if is_for_application(body):
        given = {name: value for name, value in body.items() if name != "seed"}
        contents = [{"files": given.pop("files")}, given]
    links, previous = [], ""
    for content in contents:
        links.append((turn_hash(previous, content), previous, content))
        previous = links[-1][0]
    return links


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
