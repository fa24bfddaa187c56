"""Commissioning: a capability gives evidence for a scientific claim only through a program that
was tested as an instrument, with the source and the arguments that its contract listed.
"""

import shlex
from collections.abc import Mapping, Sequence

from methods.core.errors import AssayError
from methods.core.ledger.claims import Binding, Claim, Command, Contract
from methods.core.ledger.ledger import Ledger
from methods.core.wording import first_few


def admit(
    ledger: Ledger,
    claim_id: str,
    command: Command,
    aspects: Sequence[str],
    workspace: Mapping[str, str],
) -> Command:
    """The command with its sources' hashes, if it may run as evidence for this claim.

    `aspects` are those that its capability declares, and `workspace` holds hashes by path.
    """
    claim = ledger.still_open(claim_id)
    if not claim.contracts:
        raise AssayError(
            f"Register a contract for {claim_id} before an evidence run, or use stage workbench."
        )
    admitted = command.model_copy(update={"sources": _hashes([command.program], workspace)})
    if claim.kind == "instrument" or claim.contracts[-1].bindings:
        admitted = _bound(claim, command, workspace, commissioning=claim.kind == "instrument")
    if claim.kind == "instrument":
        check_aspects(claim.contracts[-1], command.capability, aspects)
    if claim.kind != "scientific":
        return admitted
    refusal = AssayError(
        f"{command.program} is not commissioned for {claim_id}. Register an instrument claim that "
        f"is instrument_of {claim_id}, with one contract that binds this program and has a check "
        f"for each aspect ({', '.join(aspects)}). Run it for that claim, link its output and close "
        "it as supported. Until then, use stage workbench."
    )
    for instrument in instruments_of(ledger, claim_id):
        if instrument.status == "supported" and _binding(instrument, command):
            try:
                check_aspects(instrument.contracts[-1], command.capability, aspects)
                return _bound(instrument, command, workspace, commissioning=False)
            except AssayError as error:
                refusal = error
    raise refusal


def check_aspects(contract: Contract, capability: str, aspects: Sequence[str]) -> None:
    checked = {check.aspect for check in contract.checks}
    if missing := [aspect for aspect in aspects if aspect not in checked]:
        raise AssayError(
            f"One contract must check every aspect of {capability}. Add to `checks` an item "
            f"with each of these as its `aspect`: {', '.join(missing)}."
        )


def instruments_of(ledger: Ledger, claim_id: str) -> list[Claim]:
    """A claim's instrument_of children, and the claims that succeed those."""
    found: dict[str, Claim] = {}
    for claim in ledger.claims.values():  # A parent always comes before its children.
        direct = claim.relation == "instrument_of" and claim.parent == claim_id
        if direct or (claim.relation == "succeeds" and claim.parent in found):
            found[claim.id] = claim
    return list(found.values())


def _binding(claim: Claim, command: Command) -> Binding | None:
    wanted = (command.capability, command.program)
    bindings = claim.contracts[-1].bindings
    return next((each for each in bindings if (each.capability, each.program) == wanted), None)


def _bound(
    claim: Claim, command: Command, workspace: Mapping[str, str], commissioning: bool
) -> Command:
    binding = _binding(claim, command)
    if not binding:
        raise AssayError(
            f"The contract of {claim.id} has no binding for {command.program} under "
            f"{command.capability}. Run a program that it binds, or register a contract with "
            "that binding."
        )
    allowed = (binding.commissioning_args,) if commissioning else binding.scientific_args
    if command.args not in allowed:
        listed = first_few(
            [shlex.join([binding.program, *args]) for args in allowed], separator="; "
        )
        raise AssayError(
            f"The binding of {claim.id} does not allow `{command}` here. It allows: {listed}. "
            "Other arguments take a new instrument claim, or stage workbench."
        )
    sources = _hashes([binding.program, *binding.files], workspace)
    sealed = _sealed(claim, command) or sources
    if changed := [path for path in sources if sources[path] != sealed.get(path)]:
        raise AssayError(
            f"{first_few(changed)} changed after the first bound run of {claim.id} sealed its "
            "source. Restore that source, or commission the new one under a new instrument claim."
        )
    return command.model_copy(update={"sources": sources})


def _sealed(claim: Claim, command: Command) -> Mapping[str, str] | None:
    """The sources of this program's first run for the claim, whether or not that ended well."""
    for run in claim.executions:
        first = run.command
        if first and (first.capability, first.program) == (command.capability, command.program):
            return first.sources
    return None


def _hashes(paths: Sequence[str], workspace: Mapping[str, str]) -> dict[str, str]:
    if missing := [path for path in paths if path not in workspace]:
        raise AssayError(f"The workspace has no {first_few(missing)}. Write that first.")
    return {path: workspace[path] for path in paths}
