"""Mining a small history, whose tests are shell scripts, in the real sandbox."""

import pytest
from django.core.management import call_command

from labapp.catalog.git import Git
from labapp.extensions.repository.mining import checking, miner
from labapp.extensions.repository.mining.history import Commit
from labapp.extensions.repository.mining.miner import group, split
from labapp.extensions.repository.models import MinedCommit, Mining
from labapp.lifecycle.controls import create_run, propose
from labapp.protocols.experiment import freeze
from labapp.protocols.sources import read_protocol
from labapp.runs.models import Run
from methods.core.settings import read_yaml

COMMAND = 'for test in {tests}; do sh "$test" || exit 1; done'
LINE = "the one line that gives the whole solution away"


def commit(project, message, files):
    project.write(files, project.repo)
    project.git("add", "-A")
    project.git("commit", "-m", message)


def feature(project, name, message=None, **more):
    files = {f"src/{name}": f"{LINE}\n", f"tests/test_{name}.sh": f"test -s 'src/{name}'"}
    commit(project, message or f"Add the feature {name}\n\nSigned-off-by: Tests", files | more)


def mine(project, *arguments):
    usual = ["--command", COMMAND, "--tests", "test_*.sh", "--out", str(project.folder / "out")]
    call_command("tasks", "mine", "app", *usual, *arguments)


def written(project, name):
    return read_yaml((project.folder / f"out/{name}.yaml").read_text(), name)


def test_it_keeps_what_fails_before_and_passes_after_and_resumes(
    project, capsys, monkeypatch, client, account
):
    for number in range(10):
        feature(project, f"f{number}")
    (project.repo / "README.md").unlink()
    feature(project, "it s", **{"tests/test_network.sh": "false"})
    feature(project, "short", "wip")
    feature(project, "told", f"Write {LINE}")
    commit(project, "Only a test", {"tests/test_a.sh": "true", "docs/a.txt": "Prose."})
    commit(project, "Passes before", {"tests/test_b.sh": "true", "src/b": ""})
    commit(project, "Fails after", {"tests/test_c.sh": "echo '<b>'; false", "src/c": ""})
    usual, checked = miner.check, []

    def check(each, *rest):
        checked.append(each.sha)
        if len(checked) == 4:
            raise KeyboardInterrupt
        return usual(each, *rest)

    monkeypatch.setattr(miner, "check", check)
    with pytest.raises(SystemExit):
        mine(project, "--repeats", "1")
    mine(project, "--repeats", "1")
    assert len(checked) == 1 + len(set(checked)) and "Kept 11 of 17" in capsys.readouterr().out
    dropped = [row.dropped for row in Mining.objects.get().rows() if row.dropped]
    assert " ".join(dropped) == "fails_after passes_before no_source gives_away says_little first"
    [oldest], [newest, *_] = written(project, "train"), written(project, "heldout")
    assert (oldest["task"], newest["task"]) == ("Add the feature f0", "Add the feature it s")
    assert (newest["solution"]["paths"], newest["solution"]["delete"]) == (
        ["src/it s"],
        ["README.md"],
    )

    proposal = propose(*read_protocol(project.folder / "out/protocol.yaml"))
    smoke = project.resume(
        create_run(proposal, freeze(proposal.experiment), None)
    ).measurements.smoke
    assert (smoke.passed, smoke.tasks) == (True, 11)
    client.force_login(account("viewer"))
    url = Mining.objects.get().get_absolute_url()
    assert url in client.get("/minings/").text and "&lt;b&gt;" in client.get(url).text
    assert client.get(f"/api/v1{url}commits/").json()["count"] == 17


def test_a_test_that_fails_only_sometimes_is_dropped(project, monkeypatch):
    feature(project, "f")
    usual, runs = checking.run_command, []

    async def third_fails(command, *rest):
        runs.append(changes := await usual(command, *rest))
        if len(runs) == 3:
            changes.result = changes.result.model_copy(update={"exit_code": 1})
        return changes

    monkeypatch.setattr(checking, "run_command", third_fails)
    with pytest.raises(SystemExit):
        mine(project, "--commits", "1")
    assert MinedCommit.objects.get().dropped == "flaky"


def test_a_model_writes_each_text_once_and_may_not_quote_the_solution(project, client, account):
    feature(project, "one", "wip")
    feature(project, "two")
    project.provider.script = lambda seen: (
        f"Write {LINE}." if "two" in seen.last else "We need a one."
    )
    for _ in range(2):
        mine(project, "--model", "scripted", "--commits", "2")
    texts = [entry["task"] for entry in written(project, "heldout")]
    assert (
        texts == ["Add the feature two", "We need a one."] and len(project.provider.requests) == 2
    )
    client.force_login(account("runner"))
    assert "We need a one." in client.get(Run.objects.first().get_absolute_url(), follow=True).text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--ref", "none"], "no revision 'none'"),
        (["--repeats", "0"], "repeats"),
        (["--heldout", "nan"], "--heldout is a share"),
        (["--environment", "none"], "no environment named"),
        (["--out", "."], "train.yaml would be replaced"),
    ],
)
def test_bad_input_is_refused_at_once(project, capsys, monkeypatch, arguments, said):
    project.write({"train.yaml": "The team's own."})
    monkeypatch.chdir(project.folder)
    with pytest.raises(SystemExit, match="2"):
        mine(project, *arguments)
    assert said in capsys.readouterr().err and not MinedCommit.objects.exists()


def made(sha, day, message, *paths):
    each = Commit(Git(None), sha, [], day * 86_400, "author", message)
    vars(each)["changes"] = dict.fromkeys(paths, True)
    return each


def test_related_commits_share_a_group_and_a_daily_habit_does_not():
    daily = [made(f"d{day}", day, f"Day {day}", "only.py") for day in range(6)]
    apart = [
        made("a", 10, "Fix #7", "a"),
        made("b", 20, "Fix #70", "b"),
        made("c", 30, "See #7", "c"),
    ]
    groups = [" ".join(c.sha for c in each) for each in group([*daily, *apart][::-1])]
    assert groups == ["c a", "b", "d5 d4", "d3 d2", "d1 d0"]


def test_a_commit_that_was_learned_from_is_never_held_out():
    groups = [[made(str(n), -n, "")] for n in range(30)]
    heldout = split(groups, 0.5, {"12"})["heldout"]
    assert [each.sha for [each] in heldout] == [str(n) for n in range(16) if n != 12]
