import pytest

from labapp.approvals.actions import act_on
from labapp.approvals.corrections import propose_correction
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, tickets


@pytest.fixture
def project(project):
    """With few cases, since each approval and apply verifies them all again."""
    for split, number in {"train": 8, "validation": 4, "heldout": 20}.items():
        project.cases(split, tickets(split, number))
    return project


@pytest.fixture
def reviewer(account):
    return account("reviewer")


@pytest.fixture
def approved(project, reviewer):
    def make(method="compare", **changes):
        change = project.run(method, **changes).change
        act_on(change, "approve", reviewer, "The gain\nis real.")
        return change

    return make


@pytest.fixture
def corrected(project, reviewer):
    """Makes an approved correction, which goes through git as a run's change does."""

    def make(text=PROMPT + "We close at five.\n", path=PROMPT_FILE):
        change = propose_correction(
            reviewer, "app", "Closing time", {path: text}, ["README.md"], project.head
        )
        act_on(change, "approve", reviewer, "Matches the source.")
        return change

    return make


@pytest.fixture
def signed_in(client, account):
    client.force_login(account("admin"))
    return client
