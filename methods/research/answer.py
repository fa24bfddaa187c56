"""What a ledger establishes, and what a reader should know before trusting it."""

from collections.abc import Callable, Iterator, Sequence

from methods.core.ledger.claims import ROOT, Claim
from methods.core.ledger.results import results_of
from methods.core.ledger.soundness import why_unsound
from methods.core.wording import count, first_few


def lineage(claims: Sequence[Claim]) -> list[Claim]:
    """The hypothesis and each claim that succeeds it, in the order they were registered."""
    line: dict[str, Claim] = {}
    for claim in claims:
        if claim.id == ROOT or (claim.relation == "succeeds" and claim.parent in line):
            line[claim.id] = claim
    return list(line.values())


def answer_in_words(claims: Sequence[Claim]) -> str:
    """The answer is the hypothesis or, marked as revised, its latest successor."""
    if not (line := lineage(claims)):
        return "The campaign has not begun."
    root = f"The hypothesis is {_standing(line[0])}"
    if len(line) == 1:
        return f"{root}."
    return f"{root}, and its revised successor {line[-1].id} is {_standing(line[-1])}."


def _standing(claim: Claim) -> str:
    return "still open" if claim.status == "open" else claim.status.replace("_", " ")


def audit_notes(claims: Sequence[Claim], load: Callable[[str], bytes]) -> list[str]:
    notes = [f"{claim.id} {note}" for claim in claims for note in _notes_on(claim, load)]
    if revisions := lineage(claims)[1:]:
        notes.append(
            f"The hypothesis was revised {count(len(revisions), 'time')}. A successor is written "
            "after seeing earlier results, and may state something else: compare the statements."
        )
    return notes


def _notes_on(claim: Claim, load: Callable[[str], bytes]) -> Iterator[str]:
    if claim.status == "open":
        yield "is still open, so the ledger establishes nothing about it."
    if not any(evidence.sufficient for evidence in claim.evidence):
        yield "has no sufficient evidence" + ("." if claim.contracts else ", and no contract.")
    if claim.contracts and (why := why_unsound(claim.contracts[-1])):
        yield f"has a contract that is no test: {why.partition('. ')[0]}."
    if claim.contract_changed_late:
        yield "had its contract changed after work under an earlier version."
    if failed := [run for run in claim.executions if not run.succeeded]:
        yield f"had {count(len(failed), 'execution')} that failed or did not end."
    results = results_of(claim, load)
    if aside := [f"{each.path} from {each.step}" for each in results if each.set_aside]:
        yield f"has results that failed its checks and were not counted: {first_few(aside, 5)}."
    if silent := {run.step for run in claim.qualifying} - {each.step for each in results}:
        yield f"had {count(len(silent), 'successful execution')} that wrote no result."
    counted = [each for each in results if each.admissible]
    if claim.status != "falsified" and any(each.falsifies for each in counted):
        yield f"has a result that meets its falsifies_if, yet is {_standing(claim)}."
    if claim.status == "falsified" and any(not each.unmet for each in counted):
        yield "is falsified by some results, and others meet its supports_if."
