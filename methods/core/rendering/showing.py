"""Choosing training cases to show as examples, and writing them into a prompt's own text."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest

from methods.core.bundle import Bundle
from methods.core.cases import Case, normalise
from methods.core.images import image_urls
from methods.core.rendering.examples import Example, as_example
from methods.core.rendering.inserting import with_block
from methods.core.rendering.prompt import whole_input
from methods.core.rendering.templates.template import ROLE_MARKS

HEADING = "Examples:"
CLOSING = "Answer the next input in the same way. Reply with the answer alone, in the same form."
"""After many examples, a small model has lost sight of what it was asked to do."""
CLOSING_WITH_LABELS = (
    "Classify the next input in the same way. "
    "Reply with exactly one of these labels, and nothing else: "
)
LONGEST_LIST = 2000
MARKUP = re.compile(r"\{[{%#]|\{[\w.]+\}")
"""A case's text is never evaluated, so one that a template would act on is passed over."""


def can_be_shown(case: Case, shown: Callable[[str], str]) -> bool:
    """A bundle carries no images, and an expected value may only describe the right reply."""
    return not image_urls(case.messages) and bool(shown(case.expected) or not case.expected)


def spread_over_answers(
    cases: Sequence[Case], rng: random.Random, shown: Callable[[str], str] = str
) -> list[Example]:
    """Shuffled so that the first few show as many different answers as they can."""
    by_answer = defaultdict(list)
    for case in rng.sample(list(cases), len(cases)):
        by_answer[normalise(case.expected)].append(case)
    return [
        as_example(case, shown) for row in zip_longest(*by_answer.values()) for case in row if case
    ]


def with_inline_examples(
    bundle: Bundle, path: str, examples: Sequence[Example], k: int, choices: Sequence[str]
) -> Bundle:
    """With the first `k` that the prompt's template would leave as they are."""
    turn = ROLE_MARKS.get(bundle.form(path).syntax, MARKUP)

    def is_plain(text: str) -> bool:
        return not MARKUP.search(text) and not turn.search(text)

    if not (shown := list(islice(filter(is_plain, map(_written, examples)), k))):
        return bundle
    listed = ", ".join(choices)
    can_list = 0 < len(listed) <= LONGEST_LIST and is_plain(listed)
    closing = CLOSING_WITH_LABELS + listed if can_list else CLOSING
    return with_block(bundle, path, "\n\n".join([HEADING, *shown, closing]), before_case=True)


def _written(example: Example) -> str:
    def lines() -> Iterator[str]:
        for name, value in example.variables.items():
            if value not in (example.input, example.context):
                yield f"{name}: {value}"
        yield f"Input: {whole_input(example.input, example.context)}"
        yield f"Answer: {example.answer}"

    return "\n".join(lines())


def not_shown(cases: Sequence[Case], text: str) -> list[Case]:
    """Those that the text does not hold as examples."""
    text = text.replace("\r\n", "\n")
    return [c for c in cases if f"Input: {whole_input(c.input, c.context)}\nAnswer: " not in text]
