"""A suite becomes a protocol that runs. benchmarks/promptfoo.py compares with promptfoo itself."""

import pytest
import yaml
from django.core.management import call_command

from labapp.lifecycle.controls import create_run, propose
from labapp.protocols.experiment import freeze
from labapp.protocols.sources import read_protocol
from methods.core.errors import AssayError
from tests.support.project import assay

SUITE = {
    "prompts": ["{{ (word | load).a }}", "Say {{word}}", "Shout {{word}}"],
    "providers": [{"id": "openai:chat:scripted", "config": {"temperature": 0.3}}],
    "defaultTest": {"assert": [{"type": "not-contains", "value": "Say", "weight": 3}]},
    "tests": [
        {
            "vars": {"word": f"word {n}"},
            "assert": [{"type": "icontains", "value": "WORD"}, {"type": "similar", "value": "x"}],
        }
        for n in range(12)
    ],
}


def test_a_suite_runs_with_its_weights_and_says_what_is_lost(project, capsys):
    project.write({"suite.yaml": yaml.safe_dump(SUITE)})
    call_command("import", "promptfoo", str(project.folder / "suite.yaml"))
    said = capsys.readouterr().out
    assert "No filter named 'load'" in said and "similar" in said

    project.provider.script = lambda seen: seen.last
    path = project.folder / "assay/protocol.yaml"
    for unread in ("No filter named", "similar"):
        with pytest.raises(AssayError, match=f"not_carried_over.*{unread}"):
            propose(*read_protocol(path))
        path.write_text(path.read_text().replace("acknowledged: false", "acknowledged: true", 1))
    proposal = propose(*read_protocol(path))
    assert any("similar" in warning for warning in proposal.plan.warnings)
    result = project.resume(create_run(proposal, freeze(proposal.experiment), None)).confirmation
    assert (result["baseline"], result["candidate"]) == (0.25, 1)
    assert {seen.body["temperature"] for seen in project.provider.requests} == {0.3}


def imported(project, *assertions):
    tests = [{"vars": {"word": f"word {n}"}, "assert": list(assertions)} for n in range(12)]
    suite = {"prompts": SUITE["prompts"][1:], "providers": ["openai:scripted"], "tests": tests}
    project.write({"suite.yaml": yaml.safe_dump(suite)})
    call_command("import", "promptfoo", str(project.folder / "suite.yaml"))
    return project.folder / "assay/protocol.yaml"


@pytest.mark.parametrize(
    ("lost", "said"),
    [
        ({"type": "javascript", "value": "luhn(output)"}, "javascript"),
        ({"type": "llm-rubric", "value": "Polite", "threshold": 0.8}, "`threshold`"),
    ],
)
def test_a_lost_assertion_stops_a_run_and_a_try(project, lost, said):
    path = imported(project, {"type": "contains", "value": "word"}, lost)
    for command in ("run", "try"):
        refused = assay(command, path)
        assert refused.returncode and said in refused.stderr and "acknowledged" in refused.stderr
    assert not project.provider.requests


def test_a_whole_suite_needs_no_acknowledgement_and_matches_within_words(project):
    path = imported(project, {"type": "contains", "value": "ord"})
    experiment = propose(*read_protocol(path)).experiment
    assert experiment.scorer.score("word", experiment.cases("heldout")[0].expected).value == 1
