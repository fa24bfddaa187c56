"""`evolve`: one small change at a time, each screened, reviewed and tested against its parent."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from pydantic import Field

from methods.core.bundle import Bundle
from methods.core.canonical import Json, derive_seed
from methods.core.cases import Case
from methods.core.chat import Request, system, user
from methods.core.errors import OutOfBudget
from methods.core.framework.harness import TrialSize
from methods.core.framework.lab import Lab, Validation, correction
from methods.core.framework.method import Method, Metrics, Work
from methods.core.ledger.automatic_claims import open_claim, settle_claim
from methods.core.stats.verdict import points
from methods.core.wording import count, first_few, shorten
from methods.evolve.attempts import Attempt, EvolveReport, Result
from methods.evolve.noise import FEWEST_GROUPS, noise
from methods.evolve.proposer import FOLDER, Evidence, as_text, diff, propose
from methods.evolve.review import copies, review
from methods.evolve.weaknesses import LENGTH, weaknesses

REVIEWED_AT_ONCE, REVIEWED_CHARACTERS = 20, 600


class Evolve(Method, frozen=True):
    """Let an agent edit your instructions, one reviewed and tested change at a time."""

    title = "Edit step by step"
    name = "evolve"
    version = 3
    shares_a_run = True
    report_type = EvolveReport

    attempts: int = Field(6, ge=1, le=200)
    """The most changes that are tried."""
    patience: int = Field(2, ge=1, le=200)
    """Failed attempts in a row that end the search, with a diagnosis."""
    sample: int = Field(20, ge=1, le=1000)
    """Training cases on which each new best bundle is run, to give the proposer its evidence."""
    minimum_gain: float = Field(0, ge=0, lt=1)
    """What a change must gain over its parent on validation, beyond noise, to be built on."""
    turns: int = Field(12, ge=1, le=200)
    """The proposer's replies in one attempt."""

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        start = await lab.validate("baseline", baseline, note="Baseline")
        search = Search(self, lab, start, start)
        if len(start.scores) < FEWEST_GROUPS and not search.on_cost:
            lab.conclude("With one validation group, no gain could be told from noise")
            return baseline
        try:
            evidence, failures = None, 0
            for number in range(1, self.attempts + 1):
                lab.progress(f"Attempt {number} of {self.attempts}", number - 1, self.attempts)
                evidence = evidence or await search.gather(number)
                if not evidence.weaknesses:
                    unknown = any(outcome.score is None for outcome in evidence.outcomes)
                    which = " with a known score" if unknown else ""
                    lab.conclude(f"No sampled training case{which} fell short")
                    break
                if await search.attempt(number, evidence):
                    evidence, failures = None, 0
                elif (failures := failures + 1) == self.patience:
                    await search.diagnose(evidence)
                    break
        except OutOfBudget as out:
            # The best validation score may belong to a change that was not accepted.
            lab.report("search_stopped_by", out.limit)
            lab.conclude(f"No change had been accepted when {out}")
        return search.best.bundle

    def roles(self) -> set[str]:
        return {"optimizer", "reviewer"}

    @classmethod
    def approval_problem(cls, metrics: Metrics, candidate_sha256: str) -> str | None:
        attempts = EvolveReport.model_validate(metrics).attempts
        reviewed = any(
            a.sha256 == candidate_sha256 and a.review and a.review.passed for a in attempts
        )
        return None if reviewed else "its candidate has passed no policy review"

    def work(self, train: Sequence[Case], validation: int) -> Work:
        # Half of the attempts are assumed to be accepted, and so to need new evidence.
        practice = min(self.sample, len(train)) * (1 + self.attempts // 2)
        return Work(
            trials=practice + validation * (1 + self.attempts),
            calls=[
                TrialSize("optimizer", self.attempts * min(4, self.turns) + 1, 12_000, 1000),
                TrialSize("reviewer", self.attempts, 6000, 2000),
            ],
            added_bytes=100 * self.attempts,
            first_added_bytes=100,
            practised=practice,
        )


@dataclass
class Search:
    options: Evolve
    lab: Lab
    start: Validation
    best: Validation
    attempts: list[Attempt] = field(default_factory=list)
    seen: list[Json] = field(default_factory=list)
    """The failures behind this edit and those that it builds on, for the reviewer."""

    @property
    def on_cost(self) -> bool:
        return self.lab.decision.saves

    async def gather(self, number: int) -> Evidence:
        key, train = f"attempt/{number}/practice", self.lab.train
        rng = random.Random(derive_seed(self.lab.seed, key))
        cases = rng.sample(list(train), min(self.options.sample, len(train)))
        outcomes = await self.lab.practise(key, self.best.bundle, cases)
        rights = {c.id: correction(self.lab, c, o) for c, o in zip(cases, outcomes, strict=True)}
        length = {LENGTH: f"is {count(self.best.bundle.size, 'byte')}"}
        weak = length if self.on_cost else weaknesses(cases, outcomes)
        evidence = Evidence(cases, outcomes, rights, weak)
        failures = [each for each in evidence.shown(REVIEWED_CHARACTERS) if each["score"] != 1]
        self.seen = (self.seen + failures[:REVIEWED_AT_ONCE])[-3 * REVIEWED_AT_ONCE :]
        return evidence

    async def attempt(self, number: int, evidence: Evidence) -> bool:
        lab, key, parent = self.lab, f"attempt/{number}", self.best.bundle
        attempt = Attempt(number=number, parent=parent.sha256)
        brief = self.options.prompt(
            "proposer",
            goal=Evolve.prompt("cost" if self.on_cost else "quality"),
            protected="\n".join(f"- {rule}" for rule in lab.protected) or "(none)",
        )
        if skills := () if self.on_cost else lab.skill_folders:
            folders = ", ".join(f"`{FOLDER}/{folder}/`" for folder in skills)
            brief += f"\n\n{Evolve.prompt('skills', folders=folders)}"
        given = brief, parent, evidence, self.attempts, self.options.turns, skills
        made = await propose(lab, f"{key}/proposer", *given)
        if isinstance(made, str):
            self._open_claim(attempt)
            return await self._close(attempt, "no_proposal", made)
        attempt.proposal, edited = made
        attempt.measured = evidence.weaknesses[str(attempt.proposal.weakness)]
        attempt.sha256, attempt.diff = edited.sha256, diff(parent, edited)
        self._open_claim(attempt)
        try:
            result, reason = await self._test(key, attempt, edited)
        except OutOfBudget as out:
            await self._close(attempt, "unfinished", str(out))
            raise
        return await self._close(attempt, result, reason)

    async def _test(self, key: str, attempt: Attempt, edited: Bundle) -> tuple[Result, str]:
        lab, parent, baseline = self.lab, self.best, self.start.bundle
        if problems := self._problems(edited):
            return "rejected_by_checks", first_few(problems, 3, "; ")
        # Against the baseline, so that small steps cannot add up to a change of policy.
        brief = self.options.prompts()["reviewer"]
        attempt.review = await review(
            lab, f"{key}/review", brief, baseline, edited, lab.protected, as_text(self.seen)
        )
        if not attempt.review.passed:
            return "rejected_by_review", attempt.review.problem
        note = f"Attempt {attempt.number}"
        scored = await lab.validate(f"{key}/validation", edited, parent=parent.bundle, note=note)
        if scored.dropped_after:
            return "no_gain", f"it fell behind on the first {scored.dropped_after} validation cases"
        gains = [scored.scores[group] - before for group, before in parent.scores.items()]
        gain = round(fmean(gains, scored.sizes), 9)
        attempt.comparison = {"parent": parent.mean, "candidate": scored.mean, "gain": gain}
        reason = f"{points(gain)} points against its parent on {len(gains)} validation groups"
        if self.on_cost:
            # Half of the loss limit is left for the confirmation's uncertainty.
            loss = round(self.start.mean - scored.mean, 9)
            accepted = loss <= (lab.decision.loss_limit or 0) / 2
            reason += f", and {count(parent.bundle.size - edited.size, 'byte')} shorter"
        else:
            margin = attempt.comparison["noise"] = noise(gains, scored.sizes)
            accepted = round(gain - margin, 9) > self.options.minimum_gain
            if not accepted and gain > self.options.minimum_gain:
                lab.conclude("No change gained more on validation than noise could")
                return "within_noise", f"{reason}, where noise could give {points(margin)}"
        self.best = scored if accepted else parent
        return "accepted" if accepted else "no_gain", reason

    def _problems(self, edited: Bundle) -> list[str]:
        if edited.sha256 in (self.start.bundle.sha256, *(each.sha256 for each in self.attempts)):
            return ["it repeats a bundle that was tried before"]
        if self.on_cost and edited.size >= self.best.bundle.size:
            return ["it is not shorter than its parent"]
        return self.lab.problems(edited) + copies(edited, self.start.bundle, self.lab.train)

    def _open_claim(self, attempt: Attempt) -> None:
        proposal, needed = attempt.proposal, self.options.minimum_gain
        open_claim(
            self.lab.ledger,
            attempt.claim_id,
            "refines",
            self.lab.full_key(f"attempt/{attempt.number}"),
            statement=proposal.hypothesis if proposal else "Some edit improves the instructions.",
            rationale=proposal.expected_effect if proposal else "",
            observable="Its validation score minus its parent's, paired by group. This steers the "
            "search; only the confirmation proves anything.",
            rule="It passes the checks and the policy review, and "
            + (
                "is shorter, within half of the loss limit of the baseline."
                if self.on_cost
                else f"gains more than {needed * 100:g} points, beyond noise."
            ),
        )

    async def _close(self, attempt: Attempt, result: Result, reason: str) -> bool:
        attempt.result, attempt.reason = result, reason
        self.attempts.append(attempt)
        self.lab.report("attempts", [each.model_dump(mode="json") for each in self.attempts])
        evidence = attempt.model_dump(mode="json") | {"passed": attempt.passed}
        sentence = f"{result.replace('_', ' ').capitalize()}: {reason.rstrip('.')}."
        await settle_claim(self.lab, self.lab.ledger, attempt.claim_id, evidence, sentence)
        return result == "accepted"

    async def diagnose(self, evidence: Evidence) -> None:
        failed = self.attempts[-self.options.patience :]
        results = first_few([attempt.result.replace("_", " ") for attempt in failed])
        facts = f"The search stopped after {count(len(failed), 'failed attempt')} ({results})"
        self.lab.conclude(facts)
        # The facts are reported first, in case the budget or the model gives no more.
        self.lab.report("diagnosis", {"facts": f"{facts}.", "text": ""})
        data = {
            "training": evidence.summary(),
            "worst_failures": evidence.failures()[:5],
            "attempts": [attempt.for_models() for attempt in self.attempts],
        }
        request = Request([system(Evolve.prompt("diagnosis")), user(as_text(data))])
        reply = await self.lab.ask("diagnosis", "optimizer", request)
        text = "" if reply.flaw else shorten(reply.text, 4000)
        self.lab.report("diagnosis", {"facts": f"{facts}.", "text": text})
