"""Which setting a provider has rejected, and what to try in its place."""

import re
from dataclasses import dataclass

from labapp.dialects.common import Body
from labapp.dialects.failures import Failure, exceeded_limit
from labapp.dialects.spec import Generation
from methods.core.canonical import Json

UNKNOWN = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|not (permitted|allowed)|deprecated|unexpected"
)
REJECTS = re.compile(rf"{UNKNOWN.pattern}|support|available|requires|invalid |must be|only")
CAP = re.compile(r"max_(completion_|output_)?tokens")
CAP_LIMIT = re.compile(
    r"(?:at most|less than or equal to|<=|\d > |range of max_tokens is \[1,)\W*([0-9]{1,7})"
)
WINDOW = re.compile(
    r"(?:maximum context length is |max_model_len\W(?:max_total_tokens=)?)([0-9]{1,7})"
)
NO_TOOLS = re.compile(
    r"support (tool|function)|(tool|function)s?\W* (use |calling |choice |param )?(is |are )?"
    r"(not supported|requires)|(parameter|argument|name|supplied|body)\W+tools\b(?![.\[])"
)


@dataclass(frozen=True)
class Adaptation:
    setting: str
    value: Json


def adaptation(failure: Failure, settings: Generation, body: Body) -> Adaptation | None:
    """Only a field that was sent can be at fault. The output cap may change, and never goes."""
    if failure.kind not in ("rejected", "missing") or failure.flaw not in (None, "too_long"):
        return None
    said, cap = f"{failure.labels} {failure.words}".lower(), settings.max_output_tokens
    room = int(window[1]) if (window := WINDOW.search(said)) else exceeded_limit(said)
    if room and 4 <= room <= cap:
        return Adaptation("max_output_tokens", room // 4)  # No prompt at all could fit.
    if failure.flaw:
        return None
    if CAP.search(said) and (most := CAP_LIMIT.search(said)) and 0 < int(most[1]) < cap:
        return Adaptation("max_output_tokens", int(most[1]))
    if not REJECTS.search(said):
        return None
    if settings.api == "chat" and re.search(r"v1/responses|responses api", said):
        return Adaptation("api", "responses")
    if settings.api == "chat" and settings.output_cap_parameter in said and UNKNOWN.search(said):
        [other] = {"max_tokens", "max_completion_tokens"} - {settings.output_cap_parameter}
        return Adaptation("output_cap_parameter", other)
    shaped = body.keys() & {"response_format", "text", "output_config"} and settings.json_schema
    suspects = [
        ("temperature" in body, r"\btemperature\b", Adaptation("temperature", None)),
        ("seed" in body, r"\bseed\b", Adaptation("send_seed", False)),
        (settings.cache_marks, r"cache_control|prompt_cache", Adaptation("cache_marks", False)),
        (
            shaped,
            r"response.format|json.schema|text\.format|output.(config|format)|structured output",
            Adaptation("json_schema", False),
        ),
        ("tools" in body, NO_TOOLS.pattern, Adaptation("tools", False)),
    ]
    return next((fix for sent, name, fix in suspects if sent and re.search(name, said)), None)
