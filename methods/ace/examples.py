"""The examples that are tried before any rule, since they cost no call to write."""

import random
import re
from collections.abc import Callable, Sequence
from itertools import accumulate

from methods.ace.block import playbook_file
from methods.ace.curation import BYTES_PER_TOKEN
from methods.ace.options import AceOptions
from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.framework.lab import Lab
from methods.core.rendering.examples import Example
from methods.core.rendering.showing import (
    HEADING,
    not_shown,
    spread_over_answers,
    with_inline_examples,
)
from methods.core.scoring.words import fold, words

PROBES = 8
FEWEST = 20
"""A training set that cannot spare this many is all needed for the rules."""


def chosen_examples(
    options: AceOptions, train: Sequence[Case], seed: int, shown: Callable[[str], str] = str
) -> list[Example]:
    """Only single questions with a right reply. They get half as much room as the rules."""
    cases = [case for case in train if case.expected and shown(case.expected) and not case.messages]
    number = min(options.examples, len(cases) // 2)
    if number < min(options.examples, FEWEST) or options.online or not options.labels:
        return []
    examples = spread_over_answers(cases, random.Random(seed), shown)[:number]
    room = options.max_tokens * BYTES_PER_TOKEN / 2
    return examples[: sum(size <= room for size in accumulate(map(bytes_of, examples)))]


def bytes_of(example: Example) -> int:
    return len(example.model_dump_json(exclude_defaults=True).encode())


async def try_examples(
    options: AceOptions, lab: Lab, baseline: Bundle
) -> tuple[Bundle, Sequence[Case]]:
    """The prompt to add rules to, and the training cases whose answers it does not give away."""
    candidate = _with_examples(options, lab, baseline)
    if candidate != baseline and await _replies_are_answers(lab, baseline):
        lab.progress("Trying examples")
        scored = await lab.validate("examples", candidate, parent=baseline, note="Examples")
        if scored.mean == 1:  # No rule could do better.
            return lab.best, []
        baseline = candidate if lab.best == candidate else baseline
    return baseline, not_shown(lab.train, baseline.text(playbook_file(baseline)))


def _with_examples(options: AceOptions, lab: Lab, baseline: Bundle) -> Bundle:
    path = playbook_file(baseline)
    # A later run must not pile its examples on those of an earlier one.
    if baseline.tools or HEADING in baseline.text(path).splitlines():
        return baseline
    examples = chosen_examples(options, lab.train, lab.seed, lab.shown_answer)
    candidate = with_inline_examples(baseline, path, examples, len(examples), lab.choices)
    return baseline if lab.problems(candidate) else candidate


async def _replies_are_answers(lab: Lab, baseline: Bundle) -> bool:
    """Examples teach a model to give the answer and no more.

    A scorer that finds the answer in a letter or in JSON would reward that, and the application
    would lose the rest of its reply.
    """
    if lab.wants_answer_alone:
        return True
    answers = [*lab.choices, *(lab.shown_answer(case.expected) for case in lab.train)]
    cases = random.Random(lab.seed).sample(list(lab.train), min(PROBES, len(lab.train)))
    outcomes = await lab.practise("examples/replies", baseline, cases)
    replies = {_words(each.answer) for each in outcomes} - {()}
    return not replies.isdisjoint(map(_words, answers))


def _words(text: str) -> tuple[str, ...]:
    """With its brackets, since an answer in a JSON list is not bare."""
    return (*words(fold(text)), *re.findall(r"[\[{]", text))
