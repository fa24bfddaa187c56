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
from methods.core.errors import AssayError
from methods.core.images import image_urls
from methods.fewshot.inline import with_inline_examples
from methods.framework.lab import Lab
from methods.framework.method import Method, Metrics, Work
from methods.rendering.examples import Example, as_example, with_examples
from methods.rendering.manifest import ExampleSetting
from methods.rendering.placing import prose_prompts

Way = Literal["nearest", "fixed", "inline"]


class FewShot(Method, frozen=True):
    """Show the model labelled examples: a fixed few, or those nearest to each input."""

    name = "fewshot"
    shares_a_run = True
    instead_of_side_folder = "With `select: [inline]`, fixed examples go into the string itself."
    writes = "examples"

    select: list[Way] = Field(["nearest", "fixed"], min_length=1)
    """The ways of choosing examples to try. `inline` writes fixed ones into the prompt."""
    k: list[Annotated[int, Field(ge=1, le=200)]] = Field([3, 8], min_length=1, max_length=10)
    """The numbers of examples to try."""
    pool: int = Field(5000, ge=1)
    """The most examples that a bundle carries for choosing the nearest."""

    @property
    def uses_side_folder(self) -> bool:  # type: ignore[override]
        return set(self.select) != {"inline"}

    def changes(self, baseline: Bundle) -> list[str]:
        return super().changes(baseline) + prose_prompts(baseline)[: "inline" in self.select]

    def audit(self, baseline: Bundle, files: Mapping[str, bytes]) -> None:
        if "inline" in self.select and (baseline.tools or not prose_prompts(baseline)):
            raise AssayError("options.select: `inline` needs a prompt of prose, and no tools.")

    def audit_cases(self, train: Sequence[Case], shown_answer: Callable[[str], str]) -> None:
        if not any(can_be_shown(case, shown_answer) for case in train):
            raise AssayError(
                "fewshot has no example to show: each training case has an image, or no one right "
                "reply."
            )

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        cases = [case for case in lab.train if can_be_shown(case, lab.shown_answer)]
        examples = spread_over_answers(cases, random.Random(lab.seed), lab.shown_answer)
        await lab.validate("baseline", baseline, note="Baseline")
        refused = {}
        for done, (way, k) in enumerate(settings := self.settings()):
            note = f"{k} {way} examples"
            lab.progress(f"Trying {note}", done, len(settings))
            if way == "inline":
                candidate = with_inline_examples(baseline, examples, k)
            else:
                carried = examples[: self.pool if way == "nearest" else k]
                candidate = with_examples(baseline, carried, ExampleSetting(select=way, k=k))
            problems = lab.problems(candidate)
            if way == "inline" and candidate == baseline:
                problems = ["each would be read as a part of the template"]
            if problems:
                refused[note] = "; ".join(problems)
                lab.report("refused", refused)
            else:
                await lab.validate(f"{way}/{k}", candidate, parent=baseline, note=note)
        return lab.best

    def settings(self) -> list[tuple[Way, int]]:
        # Fewer examples first: the earliest wins a tie, and it is the cheaper one to run.
        return [(way, k) for k in sorted(set(self.k)) for way in dict.fromkeys(self.select)]

    @classmethod
    def details(cls, metrics: Metrics) -> list[str]:
        return [f"Not tried: {way}, as {why}." for way, why in metrics.get("refused", {}).items()]

    def work(self, train: Sequence[Case], validation: int) -> Work:
        example_bytes = fmean(len(f"{c.context}{c.input}{c.expected}".encode()) + 32 for c in train)
        trials = validation * (1 + len(self.settings()))
        return Work(
            trials=trials,
            added_bytes=example_bytes * min(len(train), fmean(self.k)),
            first_added_bytes=example_bytes * min(len(train), *self.k),
        )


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
