"""Jinja, with its default settings, and `.prompty`, which is Jinja with a line for each role."""

import re
from collections.abc import Iterator, Mapping

from jinja2 import TemplateSyntaxError, meta, nodes

from methods.core.wording import shorten
from methods.rendering.templates.engine import DATA, NUMBER, TRUTH, Kinds, TemplateError
from methods.rendering.templates.jinja_sandbox import Counting, Sandbox, with_counter

SANDBOX = Sandbox()
ELSEWHERE = (nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)
LIST_FILTERS = re.compile(
    r"join|first|last|map|sort|tojson|list|unique|items|dictsort|groupby|batch|sum|min|max"
    r"|(select|reject)(attr)?"
)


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
            self.kinds: dict[str, Kinds] = {name: set() for name in names}
            for used, kinds in _uses(tree):
                if isinstance(used, nodes.Name) and used.name in names:
                    self.kinds[used.name] |= kinds
            self._template = SANDBOX.from_string(_counting(tree))
        except TemplateSyntaxError as error:
            raise TemplateError(f"line {error.lineno}: {error.message}".rstrip(".")) from None
        except (RecursionError, SyntaxError):
            raise TemplateError("it is nested too deeply") from None

    def render(self, values: Mapping[str, object]) -> str:
        try:
            return self._template.render(with_counter(values))
        except TemplateError:
            raise
        except Exception as error:  # A template can raise whatever an operator or a filter can.
            raise TemplateError(shorten(str(error), 200).rstrip(".")) from None


def _counting(tree: nodes.Template) -> nodes.Template:
    Counting().visit(tree)
    tree.set_environment(SANDBOX)
    return tree


def _uses(tree: nodes.Template) -> Iterator[tuple[nodes.Node | None, Kinds]]:
    """Expressions that are used as something other than text."""
    methods = {id(call.node): call.node for call in tree.find_all(nodes.Call)}
    for node in tree.find_all(nodes.Node):
        match node:
            case nodes.For():
                yield node.iter, DATA
            case nodes.Getattr() if id(node) not in methods or not hasattr("", node.attr):
                yield node.node, DATA
            case nodes.Getitem():
                yield node.node, DATA
            case nodes.Filter() if LIST_FILTERS.fullmatch(node.name):
                yield node.node, DATA
            case nodes.If() | nodes.CondExpr():
                yield node.test, TRUTH
            case nodes.Not():
                yield node.node, TRUTH
            case nodes.And() | nodes.Or():
                yield from ((node.left, TRUTH), (node.right, TRUTH))
            case nodes.BinExpr():
                yield from _beside_constants([node.left, node.right])
            case nodes.Compare():
                yield from _beside_constants([node.expr, *(each.expr for each in node.ops)])


def _beside_constants(operands: list[nodes.Expr]) -> Iterator[tuple[nodes.Node, Kinds]]:
    kinds = {type(each.value) for each in operands if isinstance(each, nodes.Const)} - {str}
    return ((each, kinds | NUMBER if kinds & NUMBER else kinds) for each in operands)
