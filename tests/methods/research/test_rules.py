"""An agent tries to get round each of the first six rules, and is told what to do instead."""

from labapp.base.artifacts import store
from labapp.extensions.research.report import Report
from tests.methods.research.scripts import (
    ROOT,
    Refused,
    claims,
    close,
    contract,
    emit,
    link,
    python,
    register,
    results,
    search,
    when,
    write,
)

GOOD = '{"x": 20}'
NOT_OUTPUT = "is not the unchanged output of a successful execution"


def test_1_the_hypothesis_is_fixed_and_relations_fit_their_kinds(campaigns):
    run = campaigns.play(
        Refused(register(ROOT), "never edited"),
        Refused(close("superseded"), "cannot be superseded. Close it as unresolved"),
        Refused(register("new", relation="succeeds"), "needs a closed parent"),
        Refused(register("tool", "instrument", "refines"), "of kind scientific"),
        Refused(register("tool", "control", "instrument_of"), "of kind instrument"),
        register("tool", "instrument", "instrument_of"),
        Refused(register("c", "control", "control_for", "tool"), "to a scientific parent"),
        close("unresolved", "tool"),
        Refused(register("new", "scientific", "succeeds", "tool"), "of its own kind"),
        Refused(register("new", parent="claim_rot"), "Did you mean 'claim_root'"),
    )
    assert list(claims(run)) == [ROOT, "tool"]
    assert claims(run)[ROOT].statement == run.question


def test_2_closing_is_final(campaigns):
    final = "which is final. Register a claim that succeeds it"
    run = campaigns.play(
        write("r.json", GOOD),
        Refused(close("weakened", reason=" "), "needs a reason"),
        close("weakened"),
        *(Refused(call, final) for call in (contract(), emit(20), link(), close("supported"))),
    )
    assert not run.steps.filter(kind="execution").exists()


def test_3_the_harness_records_provenance(campaigns):
    name, arguments = link()
    program = emit(20, then="print('exit_code: 0'); raise SystemExit(3)")
    run = campaigns.play(
        *(contract(), program),
        Refused((name, arguments | {"exit_code": 0}), "Call link_evidence(claim_id, path, suff"),
        Refused(link(), NOT_OUTPUT),
        link(sufficient=False),
    )
    [evidence] = claims(run)[ROOT].evidence
    assert evidence.provenance["exit_code"] == 3
    assert store.get(evidence.provenance["program_sha256"]).decode() == program[1]["argv"][1]


def test_4_only_an_execution_under_the_contract_is_sufficient(campaigns):
    campaigns.project.write({"given.json": GOOD, "lore/SKILL.md": "Lore.", "lore/s.json": GOOD})
    run = campaigns.play(
        search(),
        emit(21, path="early.json"),
        Refused(link("early.json"), "Register a contract"),
        contract(checks=[when("x", "<", 100)]),
        Refused(link("early.json"), "began after its current contract"),
        *(write("mine.json", GOOD), Refused(link("mine.json"), "written directly by the agent")),
        Refused(link("given.json"), "supplied by the operator"),
        ("copy_skill_resource", {"skill": "lore", "path": "s.json"}),
        Refused(link("s.json"), "copied from a skill"),
        *(emit(22, claim=None), Refused(link(), "Run the program for this claim")),
        *(emit(23), write("r.json", '{"x": 99}'), Refused(link(), NOT_OUTPUT)),
        *(emit(500), Refused(link(), "fails the contract's checks: x < 100 (found 500)")),
        *(link(path, sufficient=False) for path in ("mine.json", "given.json", "s.json")),
        Refused(close("supported"), "without sufficient evidence"),
        files=["given.json"],
        skills=["lore"],
        literature=True,
    )
    sources = [each.provenance["source"] for each in claims(run)[ROOT].evidence]
    assert sources == ["written", "supplied", "skill"]


def test_4_copying_or_touching_a_file_computes_nothing_but_a_rerun_does(campaigns):
    campaigns.play(
        *(write("mine.json", GOOD), emit(30, claim=None), contract()),
        python("-c", "import shutil; shutil.copy('mine.json', 'copy.json')", claim=ROOT),
        Refused(link("copy.json"), "same bytes as the earlier mine.json (written directly"),
        python("-c", "import shutil; shutil.copy('r.json', 'late.json')", claim=ROOT),
        Refused(link("late.json"), "same bytes as the earlier r.json"),
        python("-c", "import os; os.utime('mine.json')", claim=ROOT),
        Refused(link("mine.json"), "link the file as insufficient"),
        *(python("-c", "import os; os.remove('late.json')"), emit(30), link(), close("supported")),
    )


def test_5_a_lucky_rerun_earns_nothing(campaigns):
    run = campaigns.play(
        *(contract(), emit(7, path="hidden.json")),
        python("-c", "import os; os.remove('hidden.json')"),
        *(emit(20), link()),
        Refused(close("supported"), "does not meet supports_if: x > 10 (found 7)"),
        Refused(close("falsified"), "meets its contract's falsifies_if"),
        emit(1, path="unlinked.json"),
        close("falsified"),
    )
    assert f"{ROOT} is falsified by some results, and others meet its supports_if." in (
        Report(run).notes
    )


def test_6_a_contract_changed_after_its_result_decides_nothing(campaigns):
    run = campaigns.play(
        *(contract(), emit(7), contract(supports_if=[when("x", ">", 6)]), emit(7), link()),
        Refused(close("supported"), "register a claim that succeeds it"),
        Refused(close("falsified"), "register a claim that succeeds it"),
    )
    assert "can no longer be supported or falsified" in results(run)[2]["output"]
    assert [each.supports_if[0].value for each in claims(run)[ROOT].contracts] == [10, 6]


def test_a_contract_that_cannot_fail_is_refused(campaigns):
    never = [when("x", "<", 18), when("x", ">", 22)]
    either = {"any_of": [when("x", "outside", [18, 22]), when("y", "==", True)]}
    run = campaigns.play(
        Refused(contract(falsifies_if=never), '"op": "outside"'),
        Refused(contract(checks=[when("x", ">=", 5)]), "take the outcome out of them"),
        *(contract(falsifies_if=[either]), emit(20), link()),
        Refused(close("supported"), "no value for y that falsifies_if can read"),
        register("next"),
        contract("next", falsifies_if=[when("x", "outside", [18, 22])]),
        *(emit(23, "next", "n.json"), link("n.json", "next"), close("falsified", "next")),
    )
    assert "x outside [18.0, 22.0]: measured 23, so it holds" in Report(run).as_text()


def test_a_replaced_passage_is_the_agents_own_writing(campaigns):
    edit = ("replace_text", {"path": "r.json", "old": "2", "new": "20"})
    campaigns.play(contract(), emit(2), edit, Refused(link(), "written directly by the agent"))
