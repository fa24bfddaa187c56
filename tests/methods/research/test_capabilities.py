"""Commissioning, on the example capability, and how an operator registers one."""

import json
import shutil

import pytest
from django.core.management import call_command

from labapp.base.artifacts import store
from labapp.base.lookup import save_valid
from labapp.extensions.research.models import Capability
from methods.core.errors import AssayError
from tests.methods.research.scripts import (
    EXAMPLES,
    ROOT,
    Refused,
    add_heat1d,
    claims,
    close,
    contract,
    emit,
    heat,
    link,
    python,
    register,
    results,
    when,
    write,
)

OPTIONS = {"capabilities": ["heat1d"], "guided_start": str(EXAMPLES / "diffusion/start")}
COMMISSION = ("--modes", "1", "--out", "first.json")
SCIENCE = ("--modes", "1", "2", "4", "--out", "modes.json")
CHECKS = [
    when("cells_per_wavelength", ">=", 20, aspect="representation"),
    when("diffusivity_error", "<", 0.01, aspect="physics_controls"),
    when("largest_edge_value", "==", 0, aspect="boundaries"),
    when("largest_fit_residual", "<", 1e-6, aspect="diagnostics"),
    when("fourier_number", "<=", 0.5, aspect="numerical_regime"),
]
BINDING = {
    "capability": "heat1d",
    "program": "rod.json",
    "commissioning_args": COMMISSION,
    "scientific_args": [SCIENCE],
}
OTHER_DECK = '{"cells": 50, "diffusivity": 1, "fourier_number": 0.25, "steps": 100}'
FIRST_STAGE = """
. ./base
test -f extra && . ./extra
printf '{"x": %d}' $((X + STEP)) >one.json
"""
SECOND_STAGE = """
test -f one.json && X=50 || X=11
printf '{"x": %d}' $X >two.json
"""
SQUARE_LAW = contract(
    supports_if=[when("exponent", ">", 1.95), when("exponent", "<", 2.05)],
    falsifies_if=[when("exponent", "<", 1.5)],
)


def instrument(**terms):
    usual = {
        "supports_if": [when("rates.0", ">", 0.98), when("rates.0", "<", 0.99)],
        "falsifies_if": [when("rates.0", "<", 0.9)],
        "checks": CHECKS,
        "bindings": [BINDING],
    }
    return contract("solver", **usual | terms)


@pytest.fixture
def installed(database, tmp_path):
    return shutil.copytree(EXAMPLES / "diffusion/heat1d", tmp_path / "heat1d")


def test_a_commissioned_program_gives_evidence_and_nothing_else_does(campaigns):
    pinned = add_heat1d().pinned
    two = [BINDING, BINDING | {"program": "other.json"}]
    run = campaigns.play(
        *(("read_skill", {"skill": "heat1d"}), SQUARE_LAW),
        heat("rod.json", *SCIENCE, claim=ROOT, stage="workbench"),
        Refused(link("modes.json"), "output of a workbench run"),
        python("-c", "print(open('modes.json').read())", claim=ROOT),
        Refused(heat("rod.json", *SCIENCE), "needs a claim_id"),
        Refused(heat("rod.json", *SCIENCE, claim=ROOT), "Register an instrument claim"),
        register("solver", "instrument", "instrument_of"),
        Refused(instrument(checks=CHECKS[:3]), "`aspect`: diagnostics, numerical_regime"),
        Refused(instrument(bindings=two), "Each program of a pipeline is commissioned on its own"),
        instrument(),
        Refused(emit(1, "solver"), "only they may run for it"),
        Refused(heat("rod.json", *SCIENCE, claim="solver"), "It allows: rod.json --modes 1 --out"),
        heat("rod.json", *COMMISSION, claim="solver"),
        Refused(heat("rod.json", *COMMISSION, claim="solver", program=OTHER_DECK), "sealed"),
        link("first.json", "solver"),
        Refused(heat("rod.json", *SCIENCE, claim=ROOT), "close it as supported"),
        close("supported", "solver"),
        Refused(heat("rod.json", *SCIENCE[:3], *SCIENCE[4:], claim=ROOT), "does not allow"),
        Refused(heat("other.json", *SCIENCE, claim=ROOT, program=OTHER_DECK), "not commissioned"),
        heat("rod.json", *SCIENCE, claim=ROOT),
        write("rod.json", OTHER_DECK),
        Refused(heat("rod.json", *SCIENCE, claim=ROOT), "rod.json changed after the first bound"),
        *(link("modes.json"), close("supported")),
        **OPTIONS,
    )
    assert "Hidden from this evidence run: modes.json" in results(run)[4]["output"]
    assert run.steps.filter(kind="execution").count() == 4  # No refused call ran anything.
    [evidence] = claims(run)[ROOT].evidence
    assert json.loads(store.get(evidence.sha256))["exponent"] == pytest.approx(2, abs=0.001)
    assert evidence.provenance["capability_sha256"] == pinned.sha256
    assert str(EXAMPLES / "diffusion/heat1d") not in json.dumps(run.protocol.document)
    brief = campaigns.provider.requests[0].system
    assert run.metrics["supplies"]["guided start"] in brief and "Modes above 20" in brief


def test_a_diagnostic_is_no_way_round_commissioning(campaigns):
    add_heat1d()
    reading = ("-c", "print(open('modes.json').read())")
    run = campaigns.play(
        *(SQUARE_LAW, register("look", "diagnostic", "diagnostic_of")),
        Refused(heat("rod.json", *SCIENCE, claim="look"), "Register a contract for look"),
        *(contract("look"), heat("rod.json", *SCIENCE, claim="look")),
        Refused(link("modes.json"), "named claim_root"),
        *(python(*reading, claim="look"), python(*reading, claim=ROOT)),
        **OPTIONS,
    )
    assert "exponent" in results(run)[6]["output"]
    assert "Hidden from this evidence run: modes.json" in results(run)[7]["output"]


def test_a_bound_program_reads_only_sealed_files_and_its_pipeline(campaigns):
    campaigns.project.write(
        {"tool/shell": '#!/bin/sh\nexec sh "$@"\n', "tool/SKILL.md": "A shell."}
    )
    tool = campaigns.project.folder / "tool"
    (program := tool / "shell").chmod(0o755)
    save_valid(
        Capability(
            name="shell",
            executable=str(program),
            skill=str(tool),
            aspects="sums",
            env="STEP=4",
            health_args="-c 'test $STEP = 4'",
        )
    )

    def shell(name, claim):
        return heat(name, claim=claim, capability="shell")

    def commission(name, *files):
        binding = {"capability": "shell", "program": name, "files": files, "scientific_args": [[]]}
        claim = name.removesuffix(".sh")
        return (
            register(claim, "instrument", "instrument_of"),
            contract(claim, checks=[when("x", ">", 0, aspect="sums")], bindings=[binding]),
            *(shell(name, claim), link(f"{claim}.json", claim), close("supported", claim)),
        )

    run = campaigns.play(
        *(write("one.sh", FIRST_STAGE), write("two.sh", SECOND_STAGE)),
        *(write("base", "X=20"), *commission("one.sh", "base"), contract()),
        *(write("extra", "X=1000"), shell("one.sh", ROOT), link("one.json")),
        Refused(shell("two.sh", ROOT), "two.sh is not commissioned"),
        *(write("base", "X=99"), Refused(shell("one.sh", ROOT), "base changed after")),
        *commission("two.sh"),
        *(shell("two.sh", ROOT), link("two.json")),
        capabilities=["shell"],
    )
    found = [json.loads(store.get(each.sha256))["x"] for each in claims(run)[ROOT].evidence]
    assert found == [24, 50]


def test_changed_files_stop_a_freeze_and_pause_a_run(campaigns, installed, capsys):
    call_command(
        "capability", "add", "heat1d", installed / "heat1d", "--skill", installed / "skill"
    )
    assert "healthy" in capsys.readouterr().out
    checked = Capability.objects.get().checked
    calls = [heat("rod.json", *COMMISSION, stage="workbench")]
    run = campaigns.freeze(calls, **OPTIONS)
    assert Capability.objects.get().checked == checked

    with (installed / "heat1d").open("a") as file:
        file.write("# A change.\n")
    with pytest.raises(AssayError, match="assay capability pin heat1d"):
        campaigns.freeze(calls, **OPTIONS)
    run = campaigns.project.resume(run)
    assert run.status == "paused" and "have changed" in run.reason

    call_command("capability", "pin", "heat1d")
    assert "pinned anew" in campaigns.project.resume(run).reason
    assert campaigns.freeze(**OPTIONS).protocol_id != run.protocol_id


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"health_args": "--no-such-flag"}, "failed in the sandbox with exit code 2"),
        ({"health_args": "'open"}, "cannot be read"),
        ({"executable": "skill/SKILL.md"}, "not an executable file"),
        ({"skill": "."}, "holds a SKILL.md"),
        ({"mounts": "absent"}, "Cannot read"),
        ({"env": "NO VALUE"}, "NAME=value"),
        ({"name": "a/b"}, "Use a letter"),
    ],
)
def test_a_bad_capability_is_not_registered(installed, monkeypatch, changes, message):
    monkeypatch.chdir(installed)
    with pytest.raises(AssayError, match=message):
        save_valid(Capability(**{"name": "h", "executable": "heat1d", "skill": "skill"} | changes))
    assert not Capability.objects.exists()
