"""The claim ledger's rules. A claim is closed as supported or falsified only on evidence that
was produced under a contract written beforehand, and code evaluates that contract.
"""

import re
from collections.abc import Callable, Iterable, Mapping

from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.ledger.claims import (
    ROOT,
    Claim,
    Closed,
    Command,
    Contract,
    Evidence,
    Execution,
    Kind,
    Relation,
)
from methods.core.ledger.conditions import failing
from methods.core.ledger.results import Result, read_document, results_of
from methods.core.wording import suggest

CHILD_KIND: Mapping[Relation, Kind] = {
    "refines": "scientific",
    "alternate": "scientific",
    "instrument_of": "instrument",
    "diagnostic_of": "diagnostic",
    "control_for": "control",
}


class Ledger:
    def __init__(
        self,
        load: Callable[[str], bytes],
        on_change: Callable[[Claim], None] = lambda claim: None,
        claims: Iterable[Claim] = (),
    ) -> None:
        self._load = load
        self._on_change = on_change
        self.claims = {claim.id: claim for claim in claims}

    def __getitem__(self, claim_id: str) -> Claim:
        if claim_id not in self.claims:
            raise AssayError(f"There is no claim {claim_id!r}. {suggest(claim_id, self.claims)}")
        return self.claims[claim_id]

    def still_open(self, claim_id: str) -> Claim:
        claim = self[claim_id]
        if claim.status != "open":
            raise AssayError(
                f"{claim_id} is closed as {claim.status}, which is final. "
                "Register a claim that succeeds it."
            )
        return claim

    def open_root(self, statement: str) -> None:
        self._add(Claim(id=ROOT, statement=statement))

    def register(
        self,
        claim_id: str,
        statement: str,
        kind: Kind,
        relation: Relation,
        parent_id: str,
        rationale: str = "",
    ) -> None:
        parent = self[parent_id]
        if relation == "succeeds":
            if parent.status == "open" or parent.kind != kind:
                raise AssayError(
                    f"A successor needs a closed parent of its own kind; {parent_id} is "
                    f"{parent.status} and {parent.kind}."
                )
        elif kind != CHILD_KIND[relation] or parent.kind != "scientific":
            raise AssayError(
                f"{relation} joins a claim of kind {CHILD_KIND[relation]} to a scientific parent."
            )
        self._add(
            Claim(
                id=claim_id,
                statement=statement,
                kind=kind,
                parent=parent_id,
                relation=relation,
                rationale=rationale,
            )
        )

    def add_contract(self, claim_id: str, contract: Contract) -> int:
        claim = self.still_open(claim_id)
        if claim.kind == "instrument" and len(contract.bindings) > 1:
            raise AssayError(
                "Each program of a pipeline is commissioned on its own. Give this contract one "
                "binding, and register another instrument claim for each other program."
            )
        claim.contracts.append(contract)
        self._note(claim, f"Contract version {len(claim.contracts)} registered.")
        return len(claim.contracts)

    def begin_execution(self, claim_id: str, step: str, command: Command | None = None) -> None:
        """Note that work for a claim starts. Until it ends well, it counts as failed.

        `command` is a capability's run that commissioning.admit has let through.
        """
        claim = self.still_open(claim_id)
        if not command and claim.contracts and claim.contracts[-1].bindings:
            raise AssayError(
                f"The contract of {claim_id} binds its programs, so only they may run for it. "
                "Use run_capability with stage evidence, or leave out claim_id."
            )
        version = len(claim.contracts)
        claim.executions.append(Execution(step=step, contract=version, command=command))
        self._note(claim, f"Execution {step} began.")

    def end_execution(
        self,
        claim_id: str,
        step: str,
        succeeded: bool,
        outputs: Mapping[str, str],
        provenance: Mapping[str, Json] | None = None,
        copies: Mapping[str, str] | None = None,
    ) -> None:
        claim = self.still_open(claim_id)
        index = [execution.step for execution in claim.executions].index(step)
        outcome = {
            "succeeded": succeeded,
            "outputs": dict(outputs),
            "copies": dict(copies or {}),
            "provenance": dict(provenance or {}),
        }
        claim.executions[index] = claim.executions[index].model_copy(update=outcome)
        self._note(claim, f"Execution {step} {'succeeded' if succeeded else 'failed'}.")

    def link(
        self,
        claim_id: str,
        path: str,
        sha256: str,
        sufficient: bool,
        provenance: Mapping[str, Json] | None = None,
    ) -> None:
        """Attach a file, as it is now, to a claim. Anything may be linked as insufficient."""
        claim = self.still_open(claim_id)
        maker = self._maker(claim, path, sha256) if sufficient else None
        evidence = Evidence(
            path=path,
            sha256=sha256,
            sufficient=sufficient,
            contract=len(claim.contracts),
            step=maker.step if maker else "",
            provenance=maker.provenance if maker else dict(provenance or {}),
        )
        if evidence not in claim.evidence:
            claim.evidence.append(evidence)
            self._note(claim, f"{path} linked as {'' if sufficient else 'in'}sufficient evidence.")

    def close(self, claim_id: str, status: Closed, reason: str) -> None:
        claim = self.still_open(claim_id)
        if not reason.strip():
            raise AssayError("Closing a claim needs a reason.")
        if status == "superseded" and claim_id == ROOT:
            raise AssayError("The root claim cannot be superseded. Close it as unresolved.")
        if status in ("supported", "falsified"):
            self._check_earned(claim, status)
        claim.status, claim.reason = status, reason
        self._note(claim, f"Closed as {status}.")

    def _maker(self, claim: Claim, path: str, sha256: str) -> Execution:
        """The execution that makes this file sufficient evidence."""
        if not claim.contracts:
            raise AssayError(f"Register a contract for {claim.id} before producing its evidence.")
        writers = [run for run in claim.qualifying if run.outputs.get(path) == sha256]
        if not writers:
            raise AssayError(
                f"{path} is not the unchanged output of a successful execution that named "
                f"{claim.id} and began after its current contract. Run the program for this "
                "claim, or link the file as insufficient."
            )
        makers = [run for run in writers if path not in run.copies]
        if not makers:
            raise AssayError(
                f"{path} has the same bytes as {writers[-1].copies[path]}, so nothing shows that "
                "this execution computed it. Run a program that computes the result and writes "
                "it to a new path, or link the file as insufficient."
            )
        if failed := failing(claim.contracts[-1].checks, read_document(self._load(sha256))):
            raise AssayError(f"{path} fails the contract's checks: {'; '.join(failed)}.")
        return makers[-1]

    def _check_earned(self, claim: Claim, status: Closed) -> None:
        if claim.contract_changed_late:
            raise AssayError(
                f"The contract of {claim.id} changed after work under an earlier version, so it "
                "can no longer be supported or falsified. Close it as unresolved, register a "
                "claim that succeeds it, and produce fresh evidence."
            )
        if not any(evidence.sufficient for evidence in claim.evidence):
            raise AssayError(
                f"{claim.id} cannot be {status} without sufficient evidence. Register a contract, "
                "run a program for this claim and link its output, or close it as unresolved."
            )
        results = results_of(claim, self._load)
        if status == "falsified":
            if not any(result.falsifies and result.admissible for result in results):
                raise AssayError(
                    f"No evidence for {claim.id} meets its contract's falsifies_if. Close it with "
                    "the status that the evidence gives, or as unresolved."
                )
        else:
            # Every qualifying execution counts, linked or not, so a lucky rerun earns nothing.
            for result in results:
                self._check_supports(claim, result)

    @staticmethod
    def _check_supports(claim: Claim, result: Result) -> None:
        if result.set_aside or not (result.falsifies or result.unmet):
            return
        unmet = f"does not meet supports_if: {'; '.join(result.unmet)}"
        status = "falsified" if result.falsifies and result.admissible else "unresolved"
        raise AssayError(
            f"{result.path} from {result.step} "
            f"{'meets falsifies_if' if result.falsifies else unmet}. Every execution under the "
            f"contract counts, so {claim.id} cannot be supported. Close it as {status} or weakened."
        )

    def _add(self, claim: Claim) -> None:
        if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", claim.id, re.ASCII):
            raise AssayError("A claim's id is a letter, then up to 63 letters, digits, _ or -.")
        if claim.id in self.claims:
            raise AssayError(f"{claim.id} exists already, and a claim is never edited.")
        if not claim.statement.strip():
            raise AssayError("A claim needs a statement.")
        self.claims[claim.id] = claim
        self._note(claim, "Registered.")

    def _note(self, claim: Claim, event: str) -> None:
        claim.history.append(event)
        self._on_change(claim)
