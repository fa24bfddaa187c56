"""A person's own clone, after a colleague has pushed."""

import pytest

from labapp.approvals.actions import act_on
from labapp.lifecycle.scheduling import add_schedule
from labapp.protocols.bundles import load_baseline
from labapp.protocols.schema import Baseline
from labapp.protocols.sources import Sources
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT


def test_a_clone_that_is_behind_is_neither_read_nor_applied_to(
    project, git_server, corrected, settings, caplog
):
    def read(**where):
        return load_baseline(Baseline(**where), Sources(project.folder))

    def pushed_elsewhere(files):
        git_server.push(files)
        project.git("checkout", "main")
        project.git("update-ref", "refs/remotes/origin/main", "main")

    in_repo = {"repo": "app", "files": [PROMPT_FILE]}
    in_folder = {"dir": "app/prompts", "files": ["route.md"]}
    pushed_elsewhere({"notes.md": "Nothing that a model reads.\n"})
    change = corrected()

    pushed_elsewhere({PROMPT_FILE: "Be polite.\n" + PROMPT})
    for where in (in_repo, in_repo | {"ref": "origin/main"}, in_folder):
        with pytest.raises(AssayError, match=r"route\.md has changed on origin/main"):
            read(**where)
    with pytest.raises(AssayError, match="Pull first"):
        act_on(change, "apply", None)
    assert read(**in_repo, ref=project.head).text(PROMPT_FILE) == PROMPT
    assert project.git("rev-parse", "origin/main").strip() == project.head

    project.git("remote", "set-url", "origin", project.folder / "gone")
    with pytest.raises(AssayError, match=r"Cannot reach origin.*ASSAY_OFFLINE"):
        read(**in_repo)
    assert read(**in_folder) and "may be out of date" in caplog.text
    settings.OFFLINE = True
    assert read(**in_repo).text(PROMPT_FILE) == PROMPT


def test_a_draft_takes_back_a_commit_only_if_the_reviewer_means_it(project, reviewer):
    project.commit({PROMPT_FILE: "Be polite.\n" + PROMPT})
    change = project.run().change
    with pytest.raises(AssayError, match=f"edit to {PROMPT_FILE}: commit {project.head[:7]}"):
        act_on(change, "approve", reviewer, "The gain is real.")
    assert "approved" in act_on(change, "approve", reviewer, "It was rude.", accept_revert=True)


def test_a_schedule_refuses_a_folder_that_it_would_never_read_again(project):
    run = project.freeze("measure", baseline={"dir": "app", "files": [PROMPT_FILE]})
    with pytest.raises(AssayError, match="whose later edits no round would see"):
        add_schedule("routing", run, "1d", None, None)


def test_a_pointer_to_git_lfs_is_no_prompt(tmp_path):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    (tmp_path / "route.md").write_text(pointer)
    with pytest.raises(AssayError, match="git lfs pull"):
        load_baseline(Baseline(dir=".", files=["route.md"]), Sources(tmp_path))
