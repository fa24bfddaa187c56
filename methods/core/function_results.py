"""What a user's Python function returns, as the reply of an application."""

import json
from collections.abc import Iterator, Mapping

from methods.core.canonical import Json
from methods.core.functions import drained
from methods.core.plain_data import plain_data
from methods.core.tool_answers import RETURNED

ABOUT_THE_CALL = {"usage", "version", "tool_calls", "outputs"}
"""Fields of an application's reply that are no part of a structured answer."""
OF_A_REPLY = {"answer", "steps", *ABOUT_THE_CALL}


def other_fields(result: object) -> list[str]:
    """Those beside `answer` that an application's reply does not have."""
    if not isinstance(result, Mapping) or "answer" not in result:
        return []
    return [str(name) for name in result if name not in OF_A_REPLY]


def as_reply(result: object) -> dict[str, Json]:
    """A structured answer becomes its JSON, and a stream its whole text."""
    is_reply = isinstance(result, Mapping) and (
        "answer" in result or isinstance(result.get("outputs"), Mapping)
    )
    given: Json = result if is_reply else {"answer": result}
    reply: dict[str, Json] = plain_data(
        {name: _joined(value) if name == "answer" else value for name, value in given.items()}
    )
    answer, others = reply.get("answer", ""), other_fields(reply)
    # {"answer": "no", "sure": true} may be the very object that a JSON scorer expects.
    is_bare = answer not in ("", None) and not reply.keys() & ABOUT_THE_CALL
    if is_reply and (others or is_bare) and not isinstance(answer, dict):
        fields = {name: value for name, value in reply.items() if name not in ABOUT_THE_CALL}
        reply["outputs"] = {RETURNED: fields, **(reply.get("outputs") or {})}
    if not isinstance(answer, str):
        reply["answer"] = "" if answer is None else json.dumps(answer, ensure_ascii=False)
    return reply


def _joined(answer: object) -> object:
    if not isinstance(answer := drained(answer), Iterator):
        return answer
    # A provider's stream has chunks with no text.
    chunks = [chunk for chunk in answer if chunk is not None]
    if chunks and all(isinstance(chunk, bytes) for chunk in chunks):
        return b"".join(chunks).decode(errors="replace")
    for chunk in chunks:
        if not isinstance(chunk, str):
            raise TypeError(
                f"the function's generator yields {type(chunk).__name__}. Yield each chunk's "
                "text, or return a list to have it scored as JSON"
            )
    return "".join(chunks)
