"""A suite becomes a protocol that runs. benchmarks/promptfoo.py compares with promptfoo itself."""

import pytest
import yaml
from django.core.management import call_command

from labapp.lifecycle.controls import create_run, propose
from labapp.protocols.experiment import freeze
from labapp.protocols.sources import read_protocol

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


@pytest.mark.once
def test_a_suite_runs_with_its_weights_and_says_what_is_lost(project, capsys):
    project.write({"suite.yaml": yaml.safe_dump(SUITE)})
    call_command("import", "promptfoo", str(project.folder / "suite.yaml"))
    said = capsys.readouterr().out
    assert "No filter named 'load'" in said and "similar" in said

    project.provider.script = lambda seen: seen.last
    proposal = propose(*read_protocol(project.folder / "assay/protocol.yaml"))
    result = project.resume(create_run(proposal, freeze(proposal.experiment), None)).confirmation
    assert (result["baseline"], result["candidate"]) == (0.25, 1)
    assert {seen.body["temperature"] for seen in project.provider.requests} == {0.3}
