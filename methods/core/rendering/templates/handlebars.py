"""Handlebars as Dotprompt has it: nothing is escaped, and a helper starts each turn."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from dotpromptz_handlebars import Block, HelperFn, HelperOptions, Mustache, Node, Text
from dotpromptz_handlebars._render import compile_template, render_program

from methods.core.rendering.templates import engine

COUNTED = "assay work"
SLOWER = 300
"""What a step counts for beyond Jinja's, which is compiled."""
HELPERS: dict[str, HelperFn] = {
    "role": lambda given, _: engine.turn_mark("assistant" if given[0] == "model" else given[0]),
    "history": lambda *_: "",  # A case's earlier turns go before the last one of the user.
    "section": lambda *_: "",
    "json": lambda given, options: _json(given[0], options.hash.get("indent")),
    "ifEquals": lambda given, options: (options.fn if given[0] == given[1] else options.inverse)(),
    "unlessEquals": lambda given, options: (
        options.inverse if given[0] == given[1] else options.fn
    )(),
}
ARGUMENTS: dict[str, engine.Kinds] = {
    **dict.fromkeys(("if", "unless"), engine.TRUTH),
    **dict.fromkeys(("each", "with"), engine.DATA),
    "json": engine.TRUTH | engine.NUMBER,
}
PATH = re.compile(r"((?:\.\./)*)(@root\.|this\.|\./)?([^\W\d][\w-]*)([./].*)?")
NOT_VARIABLES = {"this", "true", "false", "null", "undefined"}


def _json(value: object, indent: object) -> str:
    width = min(indent, 10) if isinstance(indent, int) and indent > 0 else None
    separators = (",", ": " if width else ":")
    return json.dumps(value, indent=width, separators=separators, ensure_ascii=False)


class Handlebars:
    def __init__(self, text: str) -> None:
        self.kinds: dict[str, engine.Kinds] = defaultdict(set)
        try:
            self._program = self._counting(compile_template(text), 0)
        except ValueError as error:
            raise engine.TemplateError(str(error).rstrip(".")) from None

    def _counting(self, program: list[Node], depth: int) -> list[Node]:
        """Notes the variables, and puts each part inside a helper that counts its work."""
        counted: list[Node] = []
        for node in program:
            if not isinstance(node, Text | Mustache | Block):
                raise engine.TemplateError("it uses a partial, which Assay cannot take in")
            if not isinstance(node, Text):
                for name, kinds in _variables(node, depth):
                    self.kinds[name] |= kinds
            if isinstance(node, Block):
                enters = node.call["name"] not in ("if", "unless", *HELPERS)
                body = self._counting(node.body, depth + enters) or self._counting([Text("")], 0)
                node = Block(node.call, body, self._counting(node.inverse, depth))
            call = {"name": COUNTED, "args": [], "hash": {}, "params": []}
            counted.append(Block(call, [node], []))
        return counted

    def render(self, values: Mapping[str, object]) -> str:
        work = engine.Work()

        def counted(_: list[Any], options: HelperOptions) -> str:
            work.spend(len(text := options.fn()) + SLOWER)
            return text

        helpers = HELPERS | {COUNTED: counted}
        try:
            return render_program(
                self._program,
                values,
                data=None,
                helpers=helpers,
                partials={},
                escape_html=False,
                strict=False,
            )
        except (ValueError, IndexError, RecursionError) as error:
            raise engine.TemplateError(str(error).rstrip(".")) from None


def _variables(node: Mustache | Block, depth: int) -> Iterator[tuple[str, engine.Kinds]]:
    """Those of the case. Inside a loop, a name belongs to the item unless it says otherwise."""
    name, arguments = node.call["name"], node.call["args"]
    if name in HELPERS or name in ARGUMENTS:
        used = [(each, ARGUMENTS.get(name, set())) for each in arguments]
    elif arguments or node.call["hash"]:
        raise engine.TemplateError(f"it uses the helper {name}, which Assay does not have")
    else:
        used = [(name, engine.TRUTH if isinstance(node, Block) else set())]
    for path, kinds in used:
        if path.startswith("("):
            raise engine.TemplateError(f"it uses the inner call {path}, which Assay cannot follow")
        found = PATH.fullmatch(path)
        if (
            found
            and found[3] not in NOT_VARIABLES
            and (found[2] == "@root." or len(found[1]) == 3 * depth)
        ):
            yield found[3], engine.DATA if found[4] else kinds
