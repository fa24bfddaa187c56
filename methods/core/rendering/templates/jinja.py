"""Jinja, with its default settings, and `.prompty`, which is Jinja with a line for each role."""

import json
import re
import secrets
from collections.abc import Iterator, Mapping

from jinja2 import TemplateSyntaxError, meta, nodes

from methods.core.chat import Message
from methods.core.form import ROLES
from methods.core.rendering.templates import engine
from methods.core.rendering.templates.jinja_sandbox import Counting, Sandbox, with_counter
from methods.core.wording import shorten

SANDBOX = Sandbox()
ELSEWHERE = (nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)
LIST_FILTERS = re.compile(
    r"join|first|last|map|sort|tojson|list|unique|items|dictsort|groupby|batch|sum|min|max"
    r"|(select|reject)(attr)?"
)
# Unguessable, like the mark between turns. Neither reaches a message.
THREAD, ROLE = secrets.token_hex(16), secrets.token_hex(16)
ROLE_LINE = re.compile(r"(?im)^([ \t]*+#?[ \t]*+\{\{[^{}\n]*role[^{}\n]*\}\}[ \t]*:[ \t]*)(?=\r?$)")
MARKED = re.compile(rf"(?s){ROLE}(.*?){ROLE}")


class Jinja:
    def __init__(self, text: str) -> None:
        try:
            tree = SANDBOX.parse(text)
            for node in tree.find_all(ELSEWHERE):
                raise TemplateSyntaxError(
                    "it takes in another file, which Assay cannot", node.lineno
                )
            # The application's own Jinja may have no sandbox.
            for part in tree.find_all(nodes.Getattr):
                if part.attr.startswith("__"):
                    raise TemplateSyntaxError(f"{part.attr} is no part of a case", part.lineno)
            names = meta.find_undeclared_variables(tree)
            self.kinds: dict[str, engine.Kinds] = {name: set() for name in names}
            for used, kinds in _uses(tree):
                if isinstance(used, nodes.Name) and used.name in names:
                    self.kinds[used.name] |= kinds
            self._template = SANDBOX.from_string(_counting(tree))
        except TemplateSyntaxError as error:
            raise engine.TemplateError(
                f"line {error.lineno}: {error.message}".rstrip(".")
            ) from None
        except (RecursionError, SyntaxError):
            raise engine.TemplateError("it is nested too deeply") from None

    def render(self, values: Mapping[str, object]) -> str:
        try:
            return self._template.render(with_counter(values))
        except engine.TemplateError:
            raise
        except Exception as error:  # A template can raise whatever an operator or a filter can.
            raise engine.TemplateError(shorten(str(error), 200).rstrip(".")) from None


def _counting(tree: nodes.Template) -> nodes.Template:
    Counting().visit(tree)
    tree.set_environment(SANDBOX)
    return tree


def _uses(tree: nodes.Template) -> Iterator[tuple[nodes.Node | None, engine.Kinds]]:
    """Expressions that are used as something other than text."""
    methods = {id(call.node): call.node for call in tree.find_all(nodes.Call)}
    for node in tree.find_all(nodes.Node):
        match node:
            case nodes.For():
                yield node.iter, engine.DATA
            case nodes.Getattr() if id(node) not in methods or not hasattr("", node.attr):
                yield node.node, engine.DATA
            case nodes.Getitem():
                yield node.node, engine.DATA
            case nodes.Filter() if LIST_FILTERS.fullmatch(node.name):
                yield node.node, engine.DATA
            case nodes.If() | nodes.CondExpr():
                yield node.test, engine.TRUTH
            case nodes.Not():
                yield node.node, engine.TRUTH
            case nodes.And() | nodes.Or():
                yield from ((node.left, engine.TRUTH), (node.right, engine.TRUTH))
            case nodes.BinExpr():
                yield from _beside_constants([node.left, node.right])
            case nodes.Compare():
                yield from _beside_constants([node.expr, *(each.expr for each in node.ops)])


def _beside_constants(operands: list[nodes.Expr]) -> Iterator[tuple[nodes.Node, engine.Kinds]]:
    kinds = {type(each.value) for each in operands if isinstance(each, nodes.Const)} - {str}
    return ((each, kinds | engine.NUMBER if kinds & engine.NUMBER else kinds) for each in operands)


def with_role_marks(template: str) -> str:
    """Marks each line whose role is a variable. A case's text can then start no other turn."""
    return ROLE_LINE.sub(lambda line: ROLE + line[1] + ROLE, template)


def with_roles_read(rendered: str) -> str:
    """A marked line starts a turn if it came out as a role, and is text if not, as in Prompty."""

    def read(line: re.Match[str]) -> str:
        role = line[1].strip(" \t#:").lower()
        if role in ("tool", "function"):
            raise engine.TemplateError("Assay cannot send a tool's result from a template's loop.")
        return engine.turn_mark(role) if role in ROLES else line[1]

    return MARKED.sub(read, rendered)


def thread_turns(name: str, cell: str) -> list[Message]:
    try:
        turns = json.loads(cell) if cell.strip() else []
    except (ValueError, RecursionError):
        turns = None
    if not isinstance(turns, list) or not all(map(_is_turn, turns)):
        raise engine.TemplateError(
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
