"""A campaign's report. It is derived from what is stored, so it exists however the run ended."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from labapp.base.artifacts import store
from labapp.runs.models import REASONS, Run, Status
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.ledger.claims import Claim
from methods.core.ledger.results import Reading, read_document, readings
from methods.core.wording import count, one_line
from methods.research.answer import answer_in_words, audit_notes, lineage


@dataclass(frozen=True)
class Account:
    """What the agent says. Nothing checks it."""

    text: str = ""
    final: bool = False
    """Whether it came with `finish`, rather than being the agent's last words."""


@dataclass
class Report:
    run: Run
    name = "campaign"

    def __post_init__(self) -> None:
        if self.run.method != "research":
            raise AssayError(f"Run {self.run} is no research campaign.", "not_found")

    @cached_property
    def claims(self) -> list[Claim]:
        return [claim.record for claim in self.run.claims.all()]

    @cached_property
    def ending(self) -> dict[str, str]:
        run = self.run
        if run.status == Status.FINISHED:
            return dict(run.metrics["ending"])
        if run.status == Status.PAUSED and run.reason != REASONS[Status.PAUSED]:
            last = run.calls.order_by("-id").first()
            if last and last.error and not run.steps.filter(key=last.key).exists():
                return {"outcome": "provider failed", "why": run.reason}
        return {"outcome": run.status, "why": "" if run.reason in REASONS.values() else run.reason}

    @property
    def sentence(self) -> str:
        return answer_in_words(self.claims)

    @property
    def answer(self) -> Claim | None:
        return lineage(self.claims)[-1] if self.claims else None

    @property
    def revised(self) -> bool:
        return len(lineage(self.claims)) > 1

    @property
    def has_evidence(self) -> bool:
        return any(claim.evidence for claim in self.claims)

    @cached_property
    def measured(self) -> dict[str, list[tuple[str, list[Reading]]]]:
        """By claim: each piece of sufficient evidence, as its contract reads it."""
        return {
            claim.id: [
                (
                    each.path,
                    readings(
                        claim.contracts[each.contract - 1], read_document(store.get(each.sha256))
                    ),
                )
                for each in claim.evidence
                if each.sufficient
            ]
            for claim in self.claims
        }

    @cached_property
    def account(self) -> Account:
        steps = self.run.steps.order_by("-id")
        last = steps.filter(kind="tool_result").first()
        if last and "answer" in last.result:
            return Account(last.result["answer"], final=True)
        for step in steps.filter(kind__in=("call", "tool")).iterator():
            given = step.request.get("arguments") if step.kind == "tool" else None
            said = given.get("note") if isinstance(given, dict) else (step.result or {}).get("text")
            if isinstance(said, str) and said.strip():
                return Account(said)
        return Account()

    @cached_property
    def searches(self) -> list[Json]:
        steps = self.run.steps.filter(kind="literature").order_by("id")
        return [{**step.request, **step.result} for step in steps]

    @cached_property
    def notes(self) -> list[str]:
        notes = audit_notes(self.claims, store.get)
        named = {execution.step for claim in self.claims for execution in claim.executions}
        ran = set(self.run.steps.filter(kind="execution").values_list("key", flat=True))
        if free := len(ran - named):
            notes.append(
                f"{count(free, 'execution')} explored outside any claim. A contract may have been "
                "written with such results in view."
            )
        if self.run.protocol.frozen.method.options["literature"]:
            asked = [each for search in self.searches for each in search["services"].values()]
            if all("outage" in each for each in asked):
                cause = "no service answered" if asked else "the agent made no search"
                notes.append(f"No literature was consulted: {cause}.")
        return notes

    def as_json(self) -> Json:
        answer = self.answer and self.answer.model_dump(include={"id", "statement", "status"})
        return {
            "run": self.run.id,
            "hypothesis": self.run.question,
            "ending": self.ending,
            "answer": answer and {**answer, "revised": self.revised},
            "claims": [claim.model_dump(mode="json") for claim in self.claims],
            "measured": [
                {"claim": claim, "path": path, **vars(each), "condition": str(each.condition)}
                for claim, files in self.measured.items()
                for path, read in files
                for each in read
            ],
            "audit_notes": self.notes,
            "account": {"text": self.account.text, "final": self.account.final},
            "literature": self.searches,
            "supplies": self.run.metrics.get("supplies", {}),
        }

    def as_text(self) -> str:
        why = self.ending["why"]
        account = "The agent's account" if self.account.final else "The agent's last words"
        sections = {
            f"Campaign {self.run}: {self.ending['outcome']}": [why] if why else [],
            "Hypothesis": [self.run.question],
            "What the ledger establishes": [self.sentence, *self._claim_lines()],
            "Audit notes": [f"- {note}" for note in self.notes] or ["None."],
            f"{account}, which nothing has checked": [self.account.text or "It gave none."],
        }
        # Indented, so that nothing an agent wrote can pass for a heading of the report.
        return "\n\n".join(
            "\n".join([title, *(textwrap.indent(line, "    ") for line in lines)])
            for title, lines in sections.items()
        )

    def _claim_lines(self) -> Iterator[str]:
        for claim in self.claims:
            place = f", {claim.relation} {claim.parent}" if claim.parent else ""
            mark = ", the revised answer" if self.revised and claim is self.answer else ""
            yield f"\n{claim.id} ({claim.kind}{place}{mark}): {claim.status}"
            yield textwrap.indent(claim.statement, "    > ")
            for each in claim.evidence:
                grade = "Sufficient" if each.sufficient else "Insufficient"
                yield f"    {grade}: {each.path} (sha256 {each.sha256[:12]})"
            for path, read in self.measured[claim.id]:
                yield from (f"    In {path}: {one_line(str(each))}" for each in read)
