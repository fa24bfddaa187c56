"""`fewshot`: labelled training examples as chat turns.

Choosing the nearest examples follows Liu et al., "What Makes Good In-Context Examples for
GPT-3?" (arXiv 2101.06804), with BM25 in place of embeddings.
"""

import random
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Annotated, Literal

from pydantic import Field

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.framework.lab import Lab
from methods.core.framework.method import Method, Report, Work
from methods.core.framework.optional import AuditsCases, Changes, NamesChanges
from methods.core.rendering.examples import with_examples
from methods.core.rendering.inserting import prose_prompts
from methods.core.rendering.manifest import ExampleSetting
from methods.core.rendering.showing import can_be_shown, spread_over_answers, with_inline_examples

Way = Literal["nearest", "fixed", "inline"]


class FewShotReport(Report):
    refused: dict[str, str] = {}

    def details(self) -> list[str]:
        return [f"Not tried: {way}, as {why}." for way, why in self.refused.items()]


class FewShot(Method, AuditsCases, NamesChanges, frozen=True):
    """Show the model labelled examples: a fixed few, or those nearest to each input."""

    name = "fewshot"
    title = "Add examples"
    version = 2
    shares_a_run = True
    report_type = FewShotReport
    writes = "examples"

    select: list[Way] = Field(["nearest", "fixed"], min_length=1)
    """The ways of choosing examples to try. `inline` writes fixed ones into the prompt."""
    k: list[Annotated[int, Field(ge=1, le=200)]] = Field([3, 8], min_length=1, max_length=10)
    """The numbers of examples to try."""
    pool: int = Field(5000, ge=1)
    """The most examples that a bundle carries for choosing the nearest."""

    def changes(self, baseline: Bundle) -> Changes:
        beside = set(self.select) != {"inline"}
        paths = [f"{baseline.folder}/"] if beside else []
        if "inline" in self.select:
            paths += prose_prompts(baseline)[:1]
        return Changes(
            paths, beside, "With `select: [inline]`, fixed examples go into the string itself."
        )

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
                path = prose_prompts(baseline)[0]
                candidate = with_inline_examples(baseline, path, examples, k, lab.choices)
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

    def work(self, train: Sequence[Case], validation: int) -> Work:
        example_bytes = fmean(len(f"{c.context}{c.input}{c.expected}".encode()) + 32 for c in train)
        trials = validation * (1 + len(self.settings()))
        return Work(
            trials=trials,
            added_bytes=example_bytes * min(len(train), fmean(self.k)),
            first_added_bytes=example_bytes * min(len(train), *self.k),
        )
