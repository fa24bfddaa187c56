"""Turns that an instrumentation printed as text, and did not keep as JSON."""

import ast
import re

from methods.core.canonical import Json

ROLE_LINE = re.compile(r"(?:\A|\n)(system|developer|user|assistant|tool): ")
STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
VALUE = rf"""(?:None|{STRING}|\[(?:{STRING}|[^'"=])*\])"""
AGNO_MESSAGE = re.compile(
    rf"role=(?P<role>{VALUE}) content=(?P<content>{VALUE}) name={VALUE} "
    rf"tool_call_id=(?P<tool_call_id>{VALUE}) tool_calls=(?P<tool_calls>{VALUE}) "
    "audio=None images=None videos=None"
)


def transcript_turns(text: str) -> list[Json]:
    """From lines such as `system: Be brief.`, as OpenLIT writes them. Other text is the user's."""
    before, *pieces = ROLE_LINE.split(text)
    if before or "user" not in pieces[::2]:
        return [{"role": "user", "content": text}]
    return [{"role": r, "content": c} for r, c in zip(pieces[::2], pieces[1::2], strict=True)]


def agno_turn(logged: Json) -> Json:
    """From what Python prints for one of Agno's messages. Anything else comes back as it is."""
    if not isinstance(logged, str) or not (found := AGNO_MESSAGE.match(logged)):
        return logged
    try:
        return {name: ast.literal_eval(text) for name, text in found.groupdict().items()}
    except (SyntaxError, ValueError, MemoryError):
        return logged
