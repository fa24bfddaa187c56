import pytest
from django.core.files.storage import default_storage

from labapp.approvals.actions import act_on
from labapp.evidence.manifest import seal_evidence
from labapp.evidence.verify import verify
from labapp.protocols.models import FrozenProtocol
from labapp.runs.models import Run, find_run
from methods.core.errors import AssayError

pytestmark = pytest.mark.shared_database

REPLY = "confirm/case/0/0/candidate/target"


def flip_a_byte(sha):
    with default_storage.open(f"{sha[:2]}/{sha}", "r+b") as file:
        first = file.read(1)
        file.seek(0)
        file.write(bytes([first[0] ^ 1]))


def change_a_reply(run):
    step = run.steps.get(key=REPLY)
    run.steps.filter(key=REPLY).update(result=step.result | {"text": "billinh"})


def change_the_bounds(run):
    Run.objects.update(confirmation=run.confirmation | {"lower": 0.7})


TAMPERING = {
    "a reply": change_a_reply,
    "a request": lambda run: run.turns.filter(id=run.turns.last().id).update(content="x"),
    "a missing request": lambda run: run.turns.last().delete(),
    "a missing step": lambda run: run.steps.filter(key=REPLY).delete(),
    "a score": lambda run: run.trials.filter(reply_key=REPLY).update(score=0),
    "the bounds": change_the_bounds,
    "the bill": lambda run: run.calls.filter(key=REPLY).update(picodollars=0),
    "a claim": lambda run: run.claims.update(statement="Something else."),
    "the protocol": lambda run: FrozenProtocol.objects.update(
        document=run.protocol.document | {"seed": 2}
    ),
    "the cases": lambda run: flip_a_byte(run.protocol.frozen.cases["heldout"]),
    "the candidate": lambda run: flip_a_byte(
        run.change.bundles[1].listing["files"]["prompts/route.md"]
    ),
    "the manifest": lambda run: flip_a_byte(run.evidence_sha256),
}


@pytest.mark.parametrize("what", TAMPERING)
def test_changed_evidence_fails_verify_and_apply(project, account, what):
    run = project.run()
    act_on(run.change, "approve", account("reviewer"), "Good.")
    head = project.git("rev-parse", "HEAD")
    TAMPERING[what](run)
    for attempt in (lambda: verify(find_run(run.id)), lambda: act_on(run.change, "apply", None)):
        with pytest.raises(AssayError, match="does not verify") as refusal:
            attempt()
        assert refusal.value.code == "conflict"
    assert project.git("rev-parse", "HEAD") == head


@pytest.mark.parametrize(
    ("forge", "found"), [(change_a_reply, "scores 0.0, not 1.0"), (change_the_bounds, "lower")]
)
def test_recomputing_catches_a_forgery_whose_hashes_were_redone(project, forge, found):
    run = project.run()
    forge(run)
    seal_evidence(find_run(run.id))
    with pytest.raises(AssayError, match=found):
        verify(find_run(run.id))


def test_an_approval_binds_the_evidence_hash(project, account):
    run = project.run()
    act_on(run.change, "approve", account("reviewer"), "Good.")
    Run.objects.update(reason="Reworded.")
    seal_evidence(find_run(run.id))
    with pytest.raises(AssayError, match="not what was approved"):
        act_on(run.change, "apply", None)
