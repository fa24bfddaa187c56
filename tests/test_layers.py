"""What import-linter cannot see: names in strings and templates, and where views are kept."""

import re
from pathlib import Path

import pytest

from methods.core.registry import METHODS, TASKS

ROOT = Path(__file__).parent.parent
SOURCE = [
    path.relative_to(ROOT)
    for folder in ("assay", "labapp", "methods", "templates", "static")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".py", ".html", ".css") and "migrations" not in path.parts
]
# These are plain English too, so only their use as a name counts.
WORDS = ("compare", "race", "rewrite", "prompt", "application", "repository", "retrieval")
WORDS += ("trim", "measure")


def files_with(pattern, outside):
    return [
        path.as_posix()
        for path in SOURCE
        if not path.as_posix().startswith(outside) and re.search(pattern, (ROOT / path).read_text())
    ]


@pytest.mark.parametrize("name", METHODS)
def test_a_method_is_named_only_in_its_own_folders(name):
    own = (f"methods/{name}/", f"labapp/extensions/{name}/", "methods/core/registry.py")
    own += ("methods/gepa/search.py",) * (name == "rewrite")  # A word in a released step key.
    # A method of JavaScript's strings, and a setting of a scorer.
    own += ("methods/core/strings/javascript.py", "labapp/console/promptfoo/") * (name == "trim")
    pattern = rf"""["'`/]{name}["'`/.]""" if name in WORDS else rf"(?i)\b{name}\b"
    assert files_with(pattern, own) == []
    assert files_with(pattern, ("methods/core/registry.py",))


@pytest.mark.parametrize("name", TASKS)
def test_the_pipeline_asks_a_task_and_never_compares_its_name(name):
    own = ("methods/tasks/", "methods/rewrite/", "labapp/extensions/")
    assert (
        files_with(rf"""(name"?\]? (==|!=|in) \(?|isinstance\(\S*task, )["']?(?i:{name})""", own)
        == []
    )


def test_no_line_of_a_template_is_too_long_to_read():
    assert [path for path in files_with(r".{201}", ()) if path.endswith(".html")] == []


def test_views_forms_urls_and_the_admin_stay_in_the_top_layers():
    top = ("labapp/web/", "labapp/api/", "labapp/extensions/", "labapp/urls.py")
    pattern = r"from django(\.(forms|http|shortcuts|views)| import forms|\.contrib import admin)"
    assert files_with(pattern, top) == []
    assert files_with(pattern, ("labapp/web/",))
