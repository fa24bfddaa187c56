"""Why a call gave no reply, from the many ways in which providers say so."""

import html
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from methods.core.canonical import Json
from methods.core.chat import Flaw, Message, text_of
from methods.core.wording import one_line, shorten

Kind = Literal[
    "unreachable",
    "certificate",
    "dropped",
    "timeout",
    "oversized",
    "garbled",
    "unfinished",
    "rate_limit",
    "server",
    "quota",
    "key",
    "missing",
    "redirect",
    "rejected",
    "renamed",
    "raised",
    "other_loop",
]
SMALLEST_WINDOW = 256
SMALLEST_DEFAULT_WINDOW = 2048
WORD = re.compile(r"[^\W\d_]{2,}")


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


QUOTA = _any_of(
    r"insufficient[_ ](quota|balance|credits)|credit balance|billing_(error|hard_limit|not_active)"
)
RATE_LIMIT = _any_of(r"rate[_ -]?limit|resource_exhausted|too many requests|throttl")
BAD_KEY = _any_of(r"api[_ ]key[_ ](not valid|invalid|expired)|invalid_api_key")
FLAWS: dict[Flaw, re.Pattern[str]] = {
    "malformed": _any_of(
        r"tool_use_failed|json_validate_failed|output_parse_failed",
        r"(error parsing|failed to parse) tool call",
    ),
    "cut_off": _any_of(r"could not finish the message because max_tokens"),
    "filtered": _any_of(
        r"content[_ ](filter|policy|management policy|exists risk)|data_inspection_failed",
        r"\bflagged\b|prohibited_content|(bio|cyber|misalignment)_policy|invalid_prompt",
    ),
    # One image. A model that takes none at all is a wrong setting, and is not matched.
    "refused": _any_of(
        r"image (dimensions? )?exceeds?|image[_ ](file[_ ]|is )?too[_ ](large|small)",
        r"(could not|unable to) process (input )?image|image is not valid|image_parse_error",
        r"invalid_(base64_)?image|uploaded an unsupported image|not represent a valid image",
        r"unsupported_image_media_type|empty_image_file",
    ),
    "too_long": _any_of(
        r"context[_ ](length|size|window|limit)|(prompt|input) (is )?too long|string_too_long",
        r"exceeds the maximum number of tokens|too large for model with|string_above_max_length",
        r"reduce the length of the (messages|prompt)|maximum (prompt|model|input) length",
        r"`inputs` tokens \+|input tokens exceed|exceeded model token limit|token_limit_exceeded",
    ),
}
TOKEN_LIMIT = _any_of(
    r"tokens per \w+ \(\w+\): limit ([0-9]{1,12}),(?: used [0-9]+,)? requested ~?([0-9]{1,12})"
)
WAIT = re.compile(
    r"(?:retryDelay\W+|(?:try again|retry) (?:in|after) )((?:[0-9]+(?:\.[0-9]+)? ?[hms]+)+)", re.I
)
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Failure:
    kind: Kind
    words: str = ""
    """The provider's own, without the JSON or HTML around them."""
    status: int = 0
    labels: str = ""
    """The error's code and type, and the parameter that it names."""
    flaw: Flaw | None = None
    """Set when it is about this one input, and so is that case's outcome."""
    wait: float | None = None
    """The seconds that the provider asks for."""
    sent: bool = True

    def __str__(self) -> str:
        return ": ".join(filter(None, [f"HTTP {self.status}" if self.status else "", self.words]))


def read_failure(status: int, text: str) -> Failure:
    """Of an error's body, only its own fields count: the rest may quote the case."""
    words, labels, code = _error_fields(text)
    if status == 200 and code in range(400, 600):  # It failed after the status was sent.
        status = code
    kind, flaw = _meaning(status, f"{labels} {words}")
    asked = WAIT.findall(text) if kind in ("rate_limit", "server") else []
    wait = max(map(_seconds, asked), default=None)
    return Failure(kind, shorten(words, 400), status if status != 200 else 0, labels, flaw, wait)


def unusable(document: Json, wanted: str) -> Failure:
    """What is wrong with a 200 whose JSON holds no reply."""
    fields = document if isinstance(document, dict) else {}
    choices = fields.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else {}
    fields = fields | choice if isinstance(choice, dict) else fields
    if error := fields.get("error"):
        return read_failure(200, json.dumps({"error": error}))
    if ending := fields.get("finish_reason") or fields.get("stop_reason") or fields.get("status"):
        return Failure("unfinished", f"it ended as {shorten(one_line(str(ending)), 60)}")
    return Failure("garbled", f"it is no {wanted}")


def page_words(text: str) -> str:
    """A page's title, or else its text."""
    text = text[:20_000]
    title = re.search(r"<title[^<>]*>([^<]+)", text, re.IGNORECASE)
    return one_line(html.unescape(title[1] if title else re.sub(r"<[^<>]*>", " ", text)))


def exceeded_limit(said: str) -> int | None:
    """The account's rate limit in tokens, if this one request is above it. No wait can help."""
    found = TOKEN_LIMIT.search(said)
    return int(found[1]) if found and int(found[2]) > int(found[1]) > 0 else None


def _meaning(status: int, said: str) -> tuple[Kind, Flaw | None]:
    if status == 402 or QUOTA.search(said):
        return "quota", None
    if exceeded_limit(said):
        return "rejected", "too_long"
    if status == 429 or (status != 401 and RATE_LIMIT.search(said)):
        return "rate_limit", None
    flaw = next((flaw for flaw, phrases in FLAWS.items() if phrases.search(said)), None)
    if status == 403 and (flaw != "filtered" or re.search("account|organi[sz]ation", said, re.I)):
        return "key", None
    if flaw and (status in (200, 400, 403, 413, 422) or (status, flaw) == (500, "malformed")):
        return "rejected", flaw
    if status == 413:
        return "rejected", "too_long"
    if status == 401 or BAD_KEY.search(said):
        return "key", None
    if status in (200, 408, 409, 425, 498) or status >= 500:
        return "server", None
    return "redirect" if status < 400 else "missing" if status in (404, 405) else "rejected", None


def _error_fields(text: str, depth: int = 0) -> tuple[str, str, Json]:
    """An error's message, its labels and its code."""
    try:
        error = json.loads(text)
    except (ValueError, RecursionError):
        return page_words(text), "", None
    error = error[0] if isinstance(error, list) and error else error
    if not isinstance(error, dict):
        return _sentence(error), "", None
    outer, error = error, error["error"] if isinstance(error.get("error"), dict) else error
    words = _sentence(error.get("message") or error.get("detail") or outer.get("error"))
    names = [error.get(name) for name in ("code", "type", "status", "param")]
    labels = " ".join(name[:100] for name in names if isinstance(name, str))
    # A router wraps the error of the provider behind it.
    if isinstance(about := error.get("metadata"), dict) and not depth:
        inner, more, _ = _error_fields(str(about.get("raw") or ""), depth + 1)
        words, labels = (
            inner or words,
            f"{labels} {more} {('flagged' if 'flagged_input' in about else '')}",
        )
    return words or labels.strip(), labels, error.get("code")


def _sentence(said: Json, depth: int = 0) -> str:
    """Also of a validator's list of faults, each with its place."""
    if isinstance(said, list) and depth < 3:
        return "; ".join(filter(None, (_sentence(each, depth + 1) for each in said[:5])))
    if isinstance(said, dict) and depth < 3:
        place = ".".join(map(str, said["loc"])) if isinstance(said.get("loc"), list) else ""
        inner = _sentence(said.get("msg") or said.get("detail"), depth + 1)
        return f"{place}: {inner}" if place else inner
    return one_line(said[:20_000]) if isinstance(said, str) else ""


def _seconds(duration: str) -> float:
    parts = re.findall(r"([0-9.]+) ?(ms|s|m|h)", duration.lower())
    return sum(float(number) * SECONDS[unit] for number, unit in parts)


def was_cut(messages: Sequence[Message], counted: int, cuts_to_window: bool) -> bool:
    """`cuts_to_window` is for a server that is known to, where filling one exactly is enough."""
    if counted < SMALLEST_WINDOW - 1:
        return False  # No window is so small, so it is the count that is wrong.
    fills_a_window = 1 in (counted.bit_count(), (counted + 1).bit_count())
    if fills_a_window and cuts_to_window and counted >= SMALLEST_DEFAULT_WINDOW - 1:
        return True
    # Prose has about 4 characters to a token, and no word is less than one.
    if sum(len(text_of(message["content"])) for message in messages) <= 5 * counted:
        return False
    words = sum(len(WORD.findall(text_of(message["content"]))) for message in messages)
    return fills_a_window or words > 1.1 * counted
