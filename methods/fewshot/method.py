"""`fewshot`: labelled training examples as chat turns.

Choosing the nearest examples follows Liu et al., "What Makes Good In-Context Examples for
GPT-3?" (arXiv 2101.06804), with BM25 in place of embeddings.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Annotated, Literal

from pydantic import Field

from methods.core.bundle import Bundle
from methods.core.cases import Case, normalise
from methods.framework.lab import Lab
from methods.framework.method import Control, Method, Work
from methods.rendering.examples import Example, ExamplePicker, with_examples
from methods.rendering.manifest import ExampleSetting


class FewShot(Method, frozen=True):
    """Show the model labelled examples: a fixed few, or those nearest to each input."""

    name = "fewshot"
    uses_side_folder = shares_a_run = True
    writes = "examples"

    select: list[Literal["nearest", "fixed"]] = Field(["nearest", "fixed"], min_length=1)
    """The ways of choosing examples to try."""
    k: list[Annotated[int, Field(ge=1, le=200)]] = Field([3, 8], min_length=1, max_length=10)
    """The numbers of examples to try."""
    pool: int = Field(5000, ge=1)
    """The most examples that a bundle carries for choosing the nearest."""

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        examples = spread_over_answers(lab.train, random.Random(lab.seed), lab.shown_answer)
        await lab.validate("baseline", baseline, note="Baseline")
        refused = {}
        for done, setting in enumerate(settings := self.settings()):
            note = f"{setting.k} {setting.select} examples"
            lab.progress(f"Trying {note}", done, len(settings))
            carried = examples[: self.pool if setting.select == "nearest" else setting.k]
            candidate = with_examples(baseline, carried, setting)
            if problems := lab.problems(candidate):
                refused[note] = "; ".join(problems)
                lab.report("refused", refused)
            else:
                key = f"{setting.select}/{setting.k}"
                await lab.validate(key, candidate, parent=baseline, note=note)
        return lab.best

    def settings(self) -> list[ExampleSetting]:
        # Fewer examples first: the earliest wins a tie, and it is the cheaper one to run.
        ways = dict.fromkeys(self.select)
        return [ExampleSetting(select=way, k=k) for k in sorted(set(self.k)) for way in ways]

    def controls(self, train: Sequence[Case]) -> Mapping[str, Control]:
        picker = ExamplePicker(list(map(as_example, train)), ExampleSetting(select="nearest", k=1))
        return {"nearest example's label": lambda c: picker.pick(c.input, c.context)[0].answer}

    def work(self, train: Sequence[Case], validation: int) -> Work:
        example_bytes = fmean(len(f"{c.context}{c.input}{c.expected}".encode()) + 32 for c in train)
        trials = validation * (1 + len(self.settings()))
        return Work(
            trials=trials,
            added_bytes=example_bytes * min(len(train), fmean(self.k)),
            first_added_bytes=example_bytes * min(len(train), *self.k),
        )


def as_example(case: Case, shown: Callable[[str], str] = str) -> Example:
    return Example(
        input=case.input,
        context=case.context,
        variables=dict(case.variables),
        messages=list(case.messages),
        answer=shown(case.expected),
    )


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
