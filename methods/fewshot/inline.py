"""Examples as words inside the prompt, for an application that makes no render call."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from methods.core.bundle import Bundle
from methods.rendering.examples import Example
from methods.rendering.placing import prose_prompts, with_block
from methods.rendering.prompt import whole_input
from methods.rendering.templates.template import ROLE_MARKS

MARKUP = re.compile(r"\{[{%#]|\{[\w.]+\}")
"""A case's text is never evaluated, so one that a template would act on is passed over."""


def with_inline_examples(bundle: Bundle, examples: Sequence[Example], k: int) -> Bundle:
    path = prose_prompts(bundle)[0]
    turn = ROLE_MARKS.get(bundle.form(path).syntax, MARKUP)
    safe = (t for t in map(_written, examples) if not MARKUP.search(t) and not turn.search(t))
    shown = list(islice(safe, k))
    return with_block(bundle, path, "\n\n".join(["Examples:", *shown])) if shown else bundle


def _written(example: Example) -> str:
    def lines() -> Iterator[str]:
        for name, value in example.variables.items():
            if value not in (example.input, example.context):
                yield f"{name}: {value}"
        yield f"Input: {whole_input(example.input, example.context)}"
        yield f"Answer: {example.answer}"

    return "\n".join(lines())
