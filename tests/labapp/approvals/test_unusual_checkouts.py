"""Git LFS, submodules, links and sparse checkouts."""

import pytest

from labapp.approvals.actions import act_on
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, RULES

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"


def test_a_file_that_the_commit_does_not_hold_gets_its_true_reason(project):
    (project.repo / "linked").symlink_to("prompts")
    project.git("add", "linked")
    project.git("update-index", "--add", "--cacheinfo", f"160000,{project.head},vendor/lib")
    project.commit({"large.md": POINTER, "large.py": POINTER})
    for path, reason in {
        "large.md": "is in Git LFS",
        "large.py#PROMPT": "is in Git LFS",
        "vendor/lib/prompts/a.md": "inside vendor/lib, which is a submodule",
        "vendor/lib": "is a submodule",
        "linked/route.md": "inside linked, which is a symbolic link",
        "vendor/other/a.md": "not a committed file",
    }.items():
        with pytest.raises(AssayError, match=reason):
            project.propose("measure", baseline={"repo": "app", "files": [path]})


def test_a_prompt_outside_a_sparse_checkout_is_tested_applied_and_rolled_back(project, approved):
    project.git("sparse-checkout", "set", "--cone", "--sparse-index", "elsewhere")
    assert not (project.repo / PROMPT_FILE).exists()
    change = approved()
    for action, text in {"apply": PROMPT + RULES, "rollback": PROMPT}.items():
        act_on(change, action, None, "A reason.")
        assert project.git("show", f"HEAD:{PROMPT_FILE}") == text
        assert project.git("status", "--porcelain") == ""
    project.git("sparse-checkout", "reapply")
    project.write({PROMPT_FILE: "Written by hand.\n"}, project.repo)
    with pytest.raises(AssayError, match="uncommitted changes"):
        project.propose()
