import shutil

import pytest

from labapp.approvals.actions import act_on
from labapp.approvals.corrections import propose_correction
from labapp.approvals.models import Change
from labapp.base.audit.models import Entry
from labapp.catalog.git import Git
from labapp.catalog.models import Repository
from labapp.workers.sweeper import sweep
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE, assay
from tests.support.recovery import killed_after
from tests.support.world import PROMPT, RULES

EXAMPLES = "prompts/route.assay/examples.jsonl"
ONE_TRY = {"k": [1], "select": ["nearest"]}


def commits(project):
    return int(project.git("rev-list", "--count", "HEAD"))


def refused(change, action, match, user=None):
    with pytest.raises(AssayError, match=match):
        act_on(change, action, user, "A reason.")


def test_one_commit_of_the_tested_bytes_and_nothing_else(project, approved):
    change = approved()
    project.write({"README.md": "Staged.\n", "notes.txt": "Untracked.\n"}, project.repo)
    project.git("add", "README.md")
    project.write({"README.md": "Dirty.\n"}, project.repo)
    status = project.git("status", "--porcelain")
    act_on(change, "apply", None)
    act_on(change, "apply", None)
    assert commits(project) == 2
    assert project.git("show", "--name-only", "--format=").split() == [PROMPT_FILE]
    assert project.git("show", f"HEAD:{PROMPT_FILE}") == PROMPT + RULES
    assert project.git("status", "--porcelain") == status
    assert project.git("show", ":README.md") == "Staged.\n"
    trailers = project.git("log", "-1", "--format=%(trailers)")
    for line in (
        f"Run: {change.id}",
        "Verdict: keep",
        "Approved-By: reviewer",
        "The gain is real.",
    ):
        assert line in trailers
    assert change.run.evidence_sha256 in trailers


def test_modes_and_line_ends_are_kept_and_no_hook_runs(project, approved):
    (project.repo / PROMPT_FILE).chmod(0o755)
    project.commit({PROMPT_FILE: PROMPT.replace("\n", "\r\n")})
    for hook in ("pre-commit", "post-commit", "reference-transaction", "post-index-change"):
        project.write(
            {f".git/hooks/{hook}": f"#!/bin/sh\ntouch {project.folder}/ran\n"}, project.repo
        )
        (project.repo / ".git/hooks" / hook).chmod(0o755)
    change = approved("ace")
    act_on(change, "apply", None)
    assert not (project.folder / "ran").exists()
    data = (project.repo / PROMPT_FILE).read_bytes()
    assert data == change.bundles[1].files[PROMPT_FILE]
    assert data.count(b"\n") == data.count(b"\r\n")
    assert project.git("ls-tree", "HEAD", PROMPT_FILE).startswith("100755")
    assert project.git("status", "--porcelain") == ""


def test_a_checkout_that_converts_line_ends_stays_clean(project, corrected):
    project.git("config", "core.autocrlf", "true")
    (project.repo / PROMPT_FILE).unlink()
    project.git("checkout", "--", PROMPT_FILE)
    act_on(corrected(PROMPT + RULES), "apply", None)
    assert project.git("show", f"HEAD:{PROMPT_FILE}") == PROMPT + RULES
    assert (project.repo / PROMPT_FILE).read_bytes().endswith(b"\r\n")
    assert project.git("status", "--porcelain") == ""


def staged_only(project):
    project.write({PROMPT_FILE: "Staged.\n"}, project.repo)
    project.git("add", PROMPT_FILE)
    project.write({PROMPT_FILE: PROMPT}, project.repo)


def hidden_edit(project):
    project.git("update-index", "--assume-unchanged", PROMPT_FILE)
    project.write({PROMPT_FILE: "Hidden.\n"}, project.repo)


def ignored_file(project):
    project.write({".git/info/exclude": "*.jsonl\n", EXAMPLES: "Mine.\n"}, project.repo)


OBSTACLES = {
    "a later commit": lambda p: p.commit({PROMPT_FILE: "Newer.\n"}),
    "an edit": lambda p: p.write({PROMPT_FILE: "Dirty.\n"}, p.repo),
    "a staged edit": staged_only,
    "a hidden edit": hidden_edit,
    "an ignored file in the way": ignored_file,
    "a linked folder": lambda p: (p.repo / "prompts/route.assay").symlink_to(p.folder / "draft"),
    "a detached head": lambda p: p.git("checkout", "--detach"),
    "a merge": lambda p: p.write({".git/MERGE_HEAD": p.git("rev-parse", "HEAD")}, p.repo),
}


def test_a_changed_target_is_a_conflict_and_nothing_is_written(project, approved, tmp_path_factory):
    change = approved("fewshot", options=ONE_TRY)
    clean = shutil.copytree(project.repo, tmp_path_factory.mktemp("clean") / "app")

    def snapshot():
        files = [f for f in project.folder.rglob("*") if f.is_file() and ".git" not in f.parts]
        return project.git("rev-parse", "HEAD"), {file: file.read_bytes() for file in files}

    for name, obstacle in OBSTACLES.items():
        obstacle(project)
        before = snapshot()
        with pytest.raises(AssayError) as refusal:
            act_on(change, "apply", None)
        assert (refusal.value.code, snapshot()) == ("conflict", before), name
        shutil.rmtree(project.repo)
        shutil.copytree(clean, project.repo)
    assert "is applied" in act_on(change, "apply", None)


def test_rollback_is_a_new_commit_that_restores_the_tree(project, approved):
    change, tree = approved("fewshot", options=ONE_TRY), project.git("rev-parse", "HEAD^{tree}")
    refused(change, "rollback", "not applied")
    act_on(change, "apply", None)
    act_on(change, "rollback", None)
    act_on(change, "rollback", None)
    assert (commits(project), project.git("rev-parse", "HEAD^{tree}")) == (3, tree)
    assert not (project.repo / "prompts/route.assay").exists()
    assert project.git("status", "--porcelain") == ""
    refused(change, "apply", "not approved")
    actions = [entry.action for entry in Entry.objects.reverse()]
    assert actions == ["set a role", "froze", "approved", "applied", "rolled back"]


def test_rollback_is_refused_once_the_files_have_moved_on(project, corrected):
    change = corrected()
    act_on(change, "apply", None)
    project.commit({PROMPT_FILE: "Newer.\n"})
    refused(change, "rollback", "has changed")


def only_reads(command):
    readers = ("rev-parse", "ls-tree", "ls-files", "cat-file", "for-each-ref")
    return command[0] in readers or (command[0] == "hash-object" and "-w" not in command)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_after_each_git_command_leaves_all_or_nothing(project, approved, monkeypatch):
    change = approved("fewshot", options=ONE_TRY)
    start, outcomes = project.git("rev-parse", "HEAD").strip(), []
    commands, run = [], Git.run
    with monkeypatch.context() as patch:
        patch.setattr(Git, "run", lambda git, *a, **k: commands.append(a) or run(git, *a, **k))
        act_on(change, "apply", None)
    # A kill after a command that only reads leaves what a kill before it does.
    for number in [n for n, command in enumerate(commands, 1) if not only_reads(command)]:
        project.git("reset", "--hard", start)
        Change.objects.update(state="approved")
        assert killed_after(number, lambda: act_on(change, "apply", None))
        sweep()
        landed = Change.objects.get().state == "applied"
        assert (commits(project), (project.repo / EXAMPLES).exists()) == (1 + landed, landed)
        assert project.git("status", "--porcelain") == ""
        assert not change.commits.filter(finished=False).exists()
        outcomes.append(landed)
    assert outcomes == sorted(outcomes)
    assert (set(outcomes), commits(project)) == ({False, True}, 2)


def test_a_new_branch_leaves_the_checkout_alone(project, approved):
    change = approved()
    project.git("checkout", "--detach")
    project.write({PROMPT_FILE: "Being edited.\n"}, project.repo)
    applied = assay("apply", change.id, "--branch", "assay/rules")
    assert "on the branch assay/rules" in applied.stdout
    assert project.git("show", f"assay/rules:{PROMPT_FILE}") == PROMPT + RULES
    assert (commits(project), project.git("status", "--porcelain")) == (1, f" M {PROMPT_FILE}\n")
    assert "is applied" in act_on(change, "apply", None, branch="assay/rules")
    with pytest.raises(AssayError, match=r"already applied .* on the branch assay/rules"):
        act_on(change, "apply", None, branch="other")
    act_on(change, "rollback", None)
    assert project.git("rev-list", "--count", "assay/rules") == "3\n"
    assert project.git("diff", "main", "assay/rules") == ""
    assert (project.repo / PROMPT_FILE).read_text() == "Being edited.\n"


def test_a_merged_branch_is_rolled_back_where_it_was_merged(project, corrected):
    change = corrected()
    act_on(change, "apply", None, branch="rules")
    project.git("merge", "--squash", "rules")
    project.git("commit", "-m", "Squash")
    act_on(change, "rollback", None)
    assert (commits(project), (project.repo / PROMPT_FILE).read_text()) == (3, PROMPT)


def test_a_branch_needs_a_new_and_sound_name(project, corrected):
    change = corrected()
    for name in ("main", "main/sub", "two words", "--force", "@{-1}", "HEAD", "a\0b", "../up"):
        with pytest.raises(AssayError):
            act_on(change, "apply", None, branch=name)
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main\n"
    assert (Change.objects.get().state, change.commits.count()) == ("approved", 0)


@pytest.mark.shared_database
def test_two_applies_at_once_make_one_commit(project, corrected, spawn):
    change = corrected()
    assert [each.wait() for each in [spawn("apply", change.id) for _ in range(2)]] == [0, 0]
    assert commits(project) == 2


def test_only_a_sealed_keep_can_be_approved(project, account):
    reviewer = account("reviewer")
    refused(project.run(decision={"sealed": False}).change, "approve", "unsealed", reviewer)
    refused(
        project.run(decision={"minimum_effect": 0.75}).change, "approve", "inconclusive", reviewer
    )
    change = project.run().change
    refused(change, "apply", "not approved")
    refused(change, "approve", "reviewer role", account("runner"))
    act_on(change, "reject", reviewer, "Too long.")
    refused(change, "approve", "rejected", reviewer)


def test_a_repository_can_require_a_second_person(project, account):
    Repository.objects.update(second_person=True)
    author = account("reviewer", "author")
    change = project.run(author=author).change
    refused(change, "approve", "other than", author)
    assert "approved" in act_on(change, "approve", account("reviewer"), "Good.")


@pytest.fixture
def correction(project, account):
    files = {PROMPT_FILE: PROMPT + "We close at five.\n"}
    return propose_correction(
        account("runner"), "app", "Closing time", files, ["README.md"], project.head
    )


def test_a_correction_is_applied_as_unverified(project, account, correction):
    act_on(correction, "approve", account("reviewer"), "Matches the source.")
    act_on(correction, "apply", None)
    assert "(unverified)" in project.git("log", "-1", "--format=%s")
    assert (project.repo / PROMPT_FILE).read_text().endswith("We close at five.\n")


@pytest.mark.parametrize("committed", [True, False])
def test_a_correction_is_refused_once_its_source_changes(project, account, correction, committed):
    act_on(correction, "approve", account("reviewer"), "Matches the source.")
    files = {"README.md": "We close at six.\n"}
    project.commit(files) if committed else project.write(files, project.repo)
    refused(correction, "apply", "README.md has changed")


def test_a_correction_needs_real_sources(project, reviewer):
    for sources in ([], ["missing.md"], ["../train.jsonl"], [PROMPT_FILE]):
        with pytest.raises(AssayError, match=r"(?i)source"):
            propose_correction(reviewer, "app", "Fix", {PROMPT_FILE: "New."}, sources, project.head)


@pytest.mark.shared_database
def test_the_audit_log_is_append_only(correction):
    entry = Entry.objects.get(action="proposed")
    for attempt in (entry.save, entry.delete, Entry.objects.all().delete, Entry.objects.update):
        with pytest.raises(AssayError, match="append-only"):
            attempt()
