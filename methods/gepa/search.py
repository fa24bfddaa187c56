"""What the engine asks for, done through the Lab, and the record of each iteration."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.chat import Reply
from methods.core.concurrency import in_order
from methods.core.framework.harness import Outcome
from methods.core.framework.lab import Lab, Validation, correction
from methods.core.wording import count, first_few
from methods.gepa.batches import Batches
from methods.gepa.options import GepaOptions
from methods.gepa.reflection import Example, Refusal, example, request, rewritten
from methods.gepa.report import Iteration, Iterations, Result

Texts = dict[str, str]
"""A candidate as the engine has it: the text of each prompt file, by its path."""


@dataclass
class Attempt:
    """An iteration while it is under way."""

    record: Iteration
    cases: Sequence[Case]
    parent: Bundle

    def key(self, step: str) -> str:
        return f"iteration/{self.record.number}/{step}"


class Search:
    """An iteration practises a parent, then may propose and practise one rewrite.

    A round is several iterations at once, and validates the best of them. The engine waits for
    each stage, and results are taken in order, so that nothing depends on timing.
    """

    def __init__(self, options: GepaOptions, lab: Lab, start: Validation) -> None:
        self.options, self.lab, self.start = options, lab, start
        self.batches = Batches(lab.train, options.batch_size, lab.seed)
        self._outcomes: dict[tuple[str, str], Outcome] = {}
        """By bundle and case, so that a parent does not answer a case twice."""
        self._iterations: list[Iteration] = []
        self._round: list[Attempt] = []
        self._made_in = {start.bundle.sha256: 0}
        self._best_mean = start.mean
        self._refused: Counter[str] = Counter()
        self._refusals_in_a_row: list[str] = []

    @property
    def room(self) -> int:
        """How many iterations the next round may have."""
        left = self.options.iterations - len(self._iterations)
        return min(left, self.options.at_once(len(self.start.scores)))

    async def goes_on(self) -> bool:
        for now in (each.record for each in self._round if each.record.result == "unfinished"):
            # The engine chose not to go on with it: to validate its rewrite, or to ask for one.
            if not now.sha256:
                self._close(now, "skipped", "the parent had full marks on these cases")
            elif (now.after or 0) > (now.before or 0):
                self._close(now, "no_gain", "another rewrite of its round gained as much or more")
            else:
                self._close(now, "no_gain")
        if ending := self._early_ending():
            self._report(ending)
            if len(self._made_in) == 1:
                self.lab.conclude(ending)
        return not ending and self.room > 0

    async def begin_round(self, batches: Sequence[Sequence[Case]]) -> None:
        done, most = len(self._iterations), self.options.iterations
        numbered = enumerate(batches, done + 1)
        self._round = [Attempt(Iteration(n), cases, self.start.bundle) for n, cases in numbered]
        self._iterations += [each.record for each in self._round]
        self.lab.progress(f"Iteration {done + 1} of {most}", done, most)
        self._report()

    async def practise(
        self, items: Sequence[tuple[Texts, Sequence[Case]]]
    ) -> list[tuple[int, list[float]]]:
        """The round's parents, or its rewrites. For each: its iteration (or 0) and its scores."""
        pairs = [
            (next(each for each in self._round if each.cases == cases), self._bundle(texts))
            for texts, cases in items
        ]
        for each, bundle in pairs:
            if not each.record.sha256:
                self._take_as_parent(each, bundle)
        await self._answer([pair for pair in pairs if pair[0].record.result == "unfinished"])
        return [self._scored(each, bundle) for each, bundle in pairs]

    def _take_as_parent(self, each: Attempt, bundle: Bundle) -> None:
        each.parent, each.record.parent = bundle, self._made_in[bundle.sha256]
        # A reply that was cut off since can make the checks refuse what they once passed.
        if problems := self.lab.problems(bundle):
            why = f"the parent is now refused: {first_few(problems, 3, '; ')}"
            self._close(each.record, "skipped", why)

    async def _answer(self, pairs: Sequence[tuple[Attempt, Bundle]]) -> None:
        taken, jobs = set(self._outcomes), []
        for each, bundle in pairs:
            if new := [case for case in each.cases if (bundle.sha256, case.id) not in taken]:
                taken |= {(bundle.sha256, case.id) for case in new}
                jobs.append((each.key("rewrite" if each.record.sha256 else "parent"), bundle, new))
        answered = await in_order(lambda _, job: self.lab.practise(*job), jobs)
        for (_, bundle, cases), outcomes in zip(jobs, answered, strict=True):
            for case, outcome in zip(cases, outcomes, strict=True):
                self._outcomes[bundle.sha256, case.id] = outcome
                self.batches.note(case, outcome.score or 0.0)

    def _scored(self, each: Attempt, bundle: Bundle) -> tuple[int, list[float]]:
        if (now := each.record).result != "unfinished":
            return 0, [0.0] * len(each.cases)
        scores = [self._outcomes[bundle.sha256, case.id].score or 0.0 for case in each.cases]
        if now.sha256:
            now.after = fmean(scores)
        else:
            now.before = fmean(scores)
        return now.number, scores

    async def propose(self, paths: Mapping[int, str]) -> list[Texts]:
        """For each of these iterations, a new text of that file, or none."""
        attempts = [each for each in self._round if each.record.number in paths]
        for each in attempts:
            each.record.path = paths[each.record.number]
        replies = await in_order(lambda _, each: self._reflect(each), attempts)
        return [await self._read(*pair) for pair in zip(attempts, replies, strict=True)]

    async def _reflect(self, each: Attempt) -> Reply:
        examples = [self._example(each.parent, case) for case in each.cases]
        last_refusal = "".join(self._refusals_in_a_row[-1:])
        asked = request(self.lab, each.parent, each.record.path, examples, last_refusal)
        return await self.lab.ask(each.key("reflect"), "optimizer", asked)

    def _example(self, bundle: Bundle, case: Case) -> Example:
        outcome = self._outcomes[bundle.sha256, case.id]
        return example(case, outcome, correction(self.lab, case, outcome))

    async def _read(self, each: Attempt, reply: Reply) -> Texts:
        now = each.record
        try:
            bundle = rewritten(each.parent, now.path, reply)
            self._check(bundle)
        except Refusal as refusal:
            self._refused[refusal.kind] += 1
            self._refusals_in_a_row.append(refusal.reason)
            self._close(now, "refused", refusal.reason)
            return {}
        self._refusals_in_a_row.clear()
        now.sha256, note = bundle.sha256, f"Iteration {now.number}: {now.path}"
        await self.lab.offer(f"iteration/{now.number}", bundle, parent=each.parent, note=note)
        return {now.path: bundle.text(now.path)}

    async def validate(self, texts: Texts) -> Mapping[str, float]:
        if not self._round:
            return self.start.scores
        bundle = self._bundle(texts)
        each = next(each for each in self._round if each.record.sha256 == bundle.sha256)
        now, key = each.record, each.key("validation")
        note = f"Iteration {now.number}: {now.path}"
        scored = await self.lab.validate(key, bundle, parent=each.parent, note=note)
        self._made_in[bundle.sha256] = now.number
        self._best_mean, now.validation = max(self._best_mean, scored.mean), scored.mean
        self._close(now, "accepted")
        return scored.scores

    def _bundle(self, texts: Texts) -> Bundle:
        bundle = self.start.bundle
        for path, text in texts.items():
            bundle = bundle.with_text(path, text)
        return bundle

    def _check(self, bundle: Bundle) -> None:
        if problems := self.lab.problems(bundle):
            raise Refusal("failed_checks", first_few(problems, 3, "; "))
        if bundle.sha256 in {*self._made_in, *(each.record.sha256 for each in self._round)}:
            raise Refusal("repeat", "it repeats an earlier candidate")

    def _early_ending(self) -> str:
        if self._best_mean == 1:
            who = "The baseline" if self.start.mean == 1 else "A candidate"
            return f"{who} has full marks on validation"
        if len(refusals := self._refusals_in_a_row) >= self.options.max_refusals:
            return (
                f"The search ended at {count(len(refusals), 'unusable rewrite')} in a row "
                f"(the last: {refusals[-1]})"
            )
        return ""

    def _close(self, iteration: Iteration, result: Result, reason: str = "") -> None:
        iteration.result, iteration.reason = result, reason
        self._report()

    def _report(self, ending: str = "") -> None:
        summary = Iterations(iterations=self._iterations, refused=self._refused, ending=ending)
        self.lab.report("gepa", summary.model_dump())
