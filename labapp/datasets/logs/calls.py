"""One logged call, and what the readers of every log share."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from methods.core.canonical import Json

SESSION_KEYS = ("session_id", "sessionid", "session", "conversation_id", "thread_id")
LONGEST_LABEL = 200


@dataclass(frozen=True)
class Call:
    request: Json
    """A request's body, its list of turns, or text."""
    reply: Json = None
    """None if the log has no place for it, so that the request's last turn may be the reply."""
    session: str = ""
    labels: Mapping[str, Json] = field(default_factory=dict)
    """What else is known of it, such as its model. Each becomes a column."""
    attributes: Mapping[str, Json] = field(default_factory=dict)
    """Those of its span, which may hold the turns too."""
    problem: str = ""
    """Why it cannot be a case, where its record already shows that."""


def unpacked(value: Json) -> Json:
    """Logs keep JSON inside text, some of them twice over."""
    while isinstance(value, str) and value.lstrip()[:1] in ("[", "{", '"'):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            break
    return value


def mapping(value: Json) -> dict[str, Json]:
    return value if isinstance(value := unpacked(value), dict) else {}


def first(record: Mapping[str, Json], *keys: str) -> Json:
    return next((record[key] for key in keys if record.get(key)), None)


def session_in(*records: Mapping[str, Json]) -> str:
    folded = ({key.casefold(): value for key, value in each.items()} for each in records)
    return str(next(filter(None, (first(each, *SESSION_KEYS) for each in folded)), ""))


def metadata_labels(metadata: Mapping[str, Json]) -> dict[str, Json]:
    plain = {k: v for k, v in metadata.items() if isinstance(v, str | int | float)}
    return {f"metadata.{k.casefold()}": v for k, v in plain.items() if len(str(v)) <= LONGEST_LABEL}
