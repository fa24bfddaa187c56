"""Prompty's two ways to place earlier turns: a loop with `{{item.role}}:`, and a thread input."""

import json
import re
import secrets

from methods.core.chat import Message
from methods.core.form import ROLES
from methods.rendering.templates.engine import TemplateError, turn_mark

# Unguessable, like the mark between turns. Neither reaches a message.
THREAD, ROLE = secrets.token_hex(16), secrets.token_hex(16)
ROLE_LINE = re.compile(r"(?im)^([ \t]*+#?[ \t]*+\{\{[^{}\n]*role[^{}\n]*\}\}[ \t]*:[ \t]*)(?=\r?$)")
MARKED = re.compile(rf"(?s){ROLE}(.*?){ROLE}")


def with_role_marks(template: str) -> str:
    """Marks each line whose role is a variable. A case's text can then start no other turn."""
    return ROLE_LINE.sub(lambda line: ROLE + line[1] + ROLE, template)


def with_roles_read(rendered: str) -> str:
    """A marked line starts a turn if it came out as a role, and is text if not, as in Prompty."""

    def read(line: re.Match[str]) -> str:
        role = line[1].strip(" \t#:").lower()
        if role in ("tool", "function"):
            raise TemplateError("Assay cannot send a tool's result from a template's loop.")
        return turn_mark(role) if role in ROLES else line[1]

    return MARKED.sub(read, rendered)


def thread_turns(name: str, cell: str) -> list[Message]:
    try:
        turns = json.loads(cell) if cell.strip() else []
    except (ValueError, RecursionError):
        turns = None
    if not isinstance(turns, list) or not all(map(_is_turn, turns)):
        raise TemplateError(
            f"the thread {name} must be a JSON list of turns, each with a text as `content` and "
            f"one of the roles {', '.join(ROLES)}"
        )
    return [Message(role=ROLES[turn["role"]], content=turn["content"]) for turn in turns]


def _is_turn(turn: object) -> bool:
    return (
        isinstance(turn, dict)
        and str(turn.get("role")) in ROLES
        and isinstance(turn.get("content"), str)
        and not turn.get("tool_calls")
    )
