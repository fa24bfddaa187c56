"""`ace`: Agentic Context Engineering (Zhang et al., arXiv 2510.04618), in mini-batches."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence

from pydantic import BaseModel

from methods.ace.block import playbook_file, read_playbook
from methods.ace.curation import BYTES_PER_TOKEN, tidy
from methods.ace.examples import PROBES, bytes_of, chosen_examples, try_examples
from methods.ace.learner import SHARE_RECHECKED, LeanLearner, Learner, Tally, are_labels
from methods.ace.options import AceOptions
from methods.ace.playbook import Playbook, parse_playbook
from methods.core.bundle import Bundle
from methods.core.cases import Case, mean_bytes
from methods.core.errors import AssayError
from methods.core.framework.harness import TrialSize
from methods.core.framework.lab import Lab
from methods.core.framework.method import Report, Work
from methods.core.framework.optional import Changes, NamesChanges
from methods.core.records import decode
from methods.core.wording import count

MOST_REFUSED = 2
"""Batches in a row, before any rule has been kept. More would only pay for the same refusal."""


class Online(BaseModel):
    score: float


class AceReport(Report):
    online: Online | None = None
    dropped: list[str] = []
    undone: list[str] = []

    def details(self) -> list[str]:
        dropped = [f"Dropped as unusable: {why}" for why in self.dropped]
        dropped += [
            f"Dropped, since it broke a case that was right: {rule}" for rule in self.undone
        ]
        if self.online:
            return [f"The running score, before each lesson, is {self.online.score:.1%}.", *dropped]
        return dropped


class Ace(AceOptions, NamesChanges, frozen=True):
    """Add examples to your prompt, and then short rules learned from the model's mistakes."""

    report_type = AceReport

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        await lab.validate("baseline", baseline, note="Baseline")
        baseline, train = await try_examples(self, lab, baseline)
        playbook = start = self.starting_playbook(baseline, lab.files)
        learner = self._learner(lab.train)(self, lab, baseline, Tally(lab, self.online))
        parent = await learner.checkpoint("start", playbook, baseline, "Imported playbook")

        batches = list(self.batches(train, random.Random(lab.seed)))
        due = {math.ceil(len(batches) * n / self.checkpoints) for n in range(self.checkpoints + 1)}
        for number, (key, cases) in enumerate(batches, 1):
            lab.progress(
                f"Learning from batch {number} of {len(batches)}", number - 1, len(batches)
            )
            if self.labels:  # A case that is right already has less to teach than another.
                cases = [case for case in cases if not learner.scores.is_right(case)]
            if cases:
                playbook = await learner.learn(key, playbook, cases)
            refusals = learner.tally.refusals
            if len(refusals) >= MOST_REFUSED and {*playbook.rules} <= {*start.rules}:
                why = "; ".join(refusals[-1])
                lab.conclude(f"The search stopped, since every learned rule was refused: {why}")
                break
            note = f"{count(len(playbook.bullets), 'rule')} after batch {number}"
            await lab.offer(key, learner.bundle(playbook), parent=parent, note=note)
            if number in due:
                parent = await learner.checkpoint(f"{key}/checkpoint", playbook, parent, note)
        return lab.best

    def _learner(self, train: Sequence[Case]) -> type[Learner]:
        is_lean = are_labels(train) if self.lean is None else self.lean
        return LeanLearner if is_lean else Learner

    def batches(
        self, train: Sequence[Case], rng: random.Random
    ) -> Iterator[tuple[str, Sequence[Case]]]:
        for epoch in range(1, 2 if self.online else self.epochs + 1):
            cases = train if self.online else rng.sample(list(train), len(train))
            for number, start in enumerate(range(0, len(cases), self.batch_size), 1):
                yield f"epoch/{epoch}/batch/{number}", cases[start : start + self.batch_size]

    def starting_playbook(self, baseline: Bundle, files: Mapping[str, bytes]) -> Playbook:
        own = read_playbook(baseline)
        if not self.playbook:
            return own
        text = decode(self.playbook, files.get(self.playbook, b""))
        return tidy(parse_playbook(text, self.playbook, own.next_number), self.max_tokens)

    def changes(self, baseline: Bundle) -> Changes:
        return Changes([playbook_file(baseline)])  # The file of counts is no part of the prompt.

    def roles(self) -> set[str]:
        return set((LeanLearner if self.lean else Learner).roles)

    def input_files(self) -> list[str]:
        return [self.playbook] if self.playbook else []

    def audit(self, baseline: Bundle, files: Mapping[str, bytes]) -> None:
        if self.online and self.epochs > 1:
            raise AssayError("options.online takes each case once, so epochs must be 1.")
        self.starting_playbook(baseline, files)

    def work(self, train: Sequence[Case], validation: int) -> Work:
        batches = self.epochs * math.ceil(len(train) / self.batch_size)
        # Half of the answers are assumed wrong, and the playbook half grown on average.
        answers = (1 + self.epochs) / 2 * len(train) * (1 + self.max_rounds / 2)
        rechecked = batches * min(self.batch_size, len(train)) * SHARE_RECHECKED * self.labels
        grown = min(self.max_tokens * BYTES_PER_TOKEN, batches * 600) / 2
        case, shown = mean_bytes(train), sum(map(bytes_of, chosen_examples(self, train, 0)))
        learner, candidates = self._learner(train), bool(shown) + min(self.checkpoints, batches)
        calls = [
            TrialSize("reflector", answers * learner.share_reflected, 2000 + grown + case, 500),
            TrialSize("curator", batches, 2500 + grown + 400 * self.batch_size, 1000),
        ]
        return Work(
            trials=answers + rechecked + PROBES * bool(shown) + validation * (1 + candidates),
            calls=[call for call in calls if call.role in learner.roles],
            added_bytes=shown + grown,
            first_added_bytes=shown or min(grown, 600),
            practised=self.epochs * len(train),
            practised_at_once=self.batch_size,
        )
