"""A rollback goes to where the change is, whatever has been done with the branches since."""

import pytest

from labapp.approvals import committing
from labapp.approvals.actions import act_on
from labapp.approvals.applying import finish_interrupted
from labapp.approvals.models import Change
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, RULES

LINE = "We close at five.\n"


def do(project, steps):
    """Git commands, between semicolons. `edit` commits a colleague's line, `other` another file."""
    for step in filter(None, steps.split("; ")):
        if step == "edit":
            project.commit({PROMPT_FILE: "Be brief.\n" + (project.repo / PROMPT_FILE).read_text()})
        elif step == "other":
            project.commit({"other.txt": "Other work.\n"})
        else:
            project.git(*step.split())


def tips(project):
    listed = project.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads")
    return dict(line.split() for line in listed.splitlines())


def having(project):
    return {b for b in tips(project) if LINE in project.git("show", f"{b}:{PROMPT_FILE}")}


SQUASH = "merge --squash own; commit -m Squashed"
PRUNE = "reflog expire --expire=now --all; gc --prune=now"
# The new branch that it is applied to, what happens next, where it is undone, and where it stays.
UNDONE = {
    "another branch is checked out": ("", "switch -c topic", "main", "topic"),
    "an older branch is checked out": ("", "switch -c topic HEAD~", "main", ""),
    "a topic has merged main": (
        "",
        "branch -m trunk; switch -c topic HEAD~; merge trunk",
        "trunk",
        "topic",
    ),
    "HEAD is detached": ("", "switch --detach", "main", ""),
    "main is renamed": ("", "branch -m trunk; switch -c topic", "trunk", "topic"),
    "unmerged, and main is edited": ("own", "edit", "own", ""),
    "unmerged, and main's is gone": ("own", f"rm {PROMPT_FILE}; commit -m Gone", "own", ""),
    "unmerged, with a fork": ("own", "switch -c fork own", "own", "fork"),
    "its name is reused": ("own", "branch -m own new; branch own; branch fork new", "new", "fork"),
    "merged": ("own", "other; merge own; switch -c topic", "main own", "topic"),
    "rebased": ("own", "other; rebase main own; switch main; merge own", "main own", ""),
    "squashed and pruned": ("own", f"{SQUASH}; branch -D own; {PRUNE}", "main", ""),
    "merged elsewhere": ("own", "switch -c release; merge own; switch main", "own release", ""),
    "only a fork is left": ("own", "branch fork own; branch -D own", "fork", ""),
    "merged and reverted": ("own", "merge own; revert --no-edit HEAD; edit", "own", ""),
}


@pytest.mark.parametrize("story", UNDONE)
def test_it_is_undone_where_it_is(project, corrected, story):
    branch, steps, undone, stays = UNDONE[story]
    act_on(change := corrected(), "apply", None, branch=branch)
    do(project, steps)
    before = tips(project)
    said = act_on(change, "rollback", None)
    assert [name for name, tip in tips(project).items() if tip != before[name]] == undone.split()
    for name in undone.split():
        assert project.git("show", f"{name}:{PROMPT_FILE}") == PROMPT
        assert f"on the branch {name}" in said
    assert (change.state, project.git("status", "--porcelain")) == ("rolled_back", "")
    assert (f"still on {stays}" in said) == bool(stays)
    if stays:
        act_on(change, "rollback", None, branch=stays)
        assert having(project) == set()


REFUSED = {
    "main has moved on": ("", "branch topic; edit; switch topic", "branch main.*has changed"),
    "squashed, then edited": ("own", f"{SQUASH}; edit", "branch main.*has changed"),
    "edited, then squashed": ("own", f"edit; {SQUASH}", "branch main.*has changed"),
    "its branch is deleted": ("own", "switch --detach own; branch -D own", "Nothing is left"),
    "reverted by hand": ("", "branch topic; revert --no-edit HEAD", "Name the branch.*topic"),
    "two forks are left": ("own", "branch a own; branch b own; branch -D own", "Name the branch"),
    "merged upstream only": (
        "own",
        "remote add origin .; update-ref refs/remotes/origin/main own; branch -u origin/main",
        "reached origin/main.*Pull",
    ),
}


@pytest.mark.parametrize("story", REFUSED)
def test_it_is_refused_where_it_cannot_be_undone(project, corrected, story):
    branch, steps, why = REFUSED[story]
    act_on(change := corrected(), "apply", None, branch=branch)
    do(project, steps)
    before = tips(project)
    with pytest.raises(AssayError, match=why):
        act_on(change, "rollback", None)
    assert (Change.objects.get().state, tips(project)) == ("applied", before)


def test_a_merge_that_was_resolved_by_hand_still_counts(project, corrected):
    act_on(change := corrected(), "apply", None, branch="own")
    do(project, "other; merge --no-commit own")
    project.commit({PROMPT_FILE: PROMPT + "We close at 5.\n"})
    with pytest.raises(AssayError, match=r"branch main.*has changed"):
        act_on(change, "rollback", None)


def test_a_squashed_deletion_is_found_among_other_edits(project, corrected):
    act_on(change := corrected(PROMPT.splitlines(True)[0]), "apply", None, branch="own")
    do(project, f"edit; {SQUASH}")
    with pytest.raises(AssayError, match=r"branch main.*has changed"):
        act_on(change, "rollback", None)


def test_another_work_tree_follows_unless_it_is_busy(project, corrected):
    act_on(change := corrected(), "apply", None, branch="own")
    project.git("worktree", "add", tree := project.folder / "second tree", "own")
    project.write({PROMPT_FILE: "Being edited.\n"}, tree)
    with pytest.raises(AssayError, match=r"branch own.*uncommitted"):
        act_on(change, "rollback", None)
    project.git("-C", tree, "restore", ".")
    project.git("-C", tree, "-c", "sequence.editor=sed -i s/^pick/edit/", "rebase", "-i", "main")
    with pytest.raises(AssayError, match="rebase"):
        act_on(change, "rollback", None)
    project.git("-C", tree, "rebase", "--abort")
    act_on(change, "rollback", None)
    assert (having(project), (tree / PROMPT_FILE).read_text()) == (set(), PROMPT)
    assert project.git("-C", tree, "status", "--porcelain") == ""


def test_two_branches_are_undone_together_or_not_at_all(project, corrected, monkeypatch):
    act_on(change := corrected(), "apply", None, branch="own")
    do(project, SQUASH)
    move = committing.move_branches
    with monkeypatch.context() as patch:
        patch.setattr(committing, "move_branches", lambda *a: (do(project, "other"), move(*a)))
        with pytest.raises(AssayError):
            act_on(change, "rollback", None)
    assert (Change.objects.get().state, having(project)) == ("applied", {"main", "own"})
    act_on(change, "rollback", None)
    assert having(project) == set()


def test_an_interrupted_apply_is_finished_on_a_renamed_branch(project, corrected):
    act_on(change := corrected(), "apply", None)
    change.commits.update(finished=False)
    Change.objects.update(state="approved")
    do(project, "branch -m trunk")
    finish_interrupted()
    assert Change.objects.get().state == "applied"


def test_the_branch_is_shown_everywhere(project, corrected, signed_in):
    do(project, "switch -c release/2")
    change = corrected()
    assert "on the branch release/2" in act_on(change, "apply", None)
    for path in ("/changes/", change.get_absolute_url()):
        assert '<span class="mono">release/2</span>' in signed_in.get(path).text
    do(project, "branch topic")
    url = f"/api/v1/changes/{change.id}/rollback/"
    assert (
        signed_in.post(url, {"branch": "topic"}, "application/json").json()["branch"] == "release/2"
    )
    assert having(project) == set()


def test_a_later_change_that_loses_its_base_is_named(project, corrected, approved, signed_in):
    project.commit({"facts.md": "We close at four.\n", "unread.md": "Old.\n"})
    first, unread = corrected(LINE, "facts.md"), corrected("New.\n", "unread.md")
    for change in (first, unread):
        act_on(change, "apply", None)
    later = approved(baseline={"repo": "app", "files": [PROMPT_FILE, "facts.md"]})
    act_on(later, "apply", None)
    assert "tested" not in act_on(unread, "rollback", None)
    assert f"{later}</a> was tested on top" in signed_in.get(first.get_absolute_url()).text
    commits = signed_in.post(f"/api/v1/changes/{first.id}/rollback/").json()["commits"]
    warning = f"{later} was tested on top of it, and stays on a base that it was never tested on."
    assert commits[-1]["warning"] == warning
    assert warning in act_on(first, "rollback", None)
    assert warning in signed_in.get(later.get_absolute_url()).text
    assert (project.repo / PROMPT_FILE).read_text() == PROMPT + RULES
