"""The manual. Its options are written from the code: `UPDATE_DOCS=1 pytest tests/test_docs.py`."""

import os
import pkgutil
import re
from pathlib import Path

import assay
from labapp.web.forms.run_fields import OF_A_TASK_SET_BY_ASSAY
from labapp.web.forms.settings_fields import written
from methods.core.registry import METHODS, SCORERS, TASKS

ROOT = Path(__file__).parent.parent
INDEX = ROOT / "docs/README.md"
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
HEAD = """# Options

The settings of every method, task and scorer, with each default in parentheses. Put a method's
under `options`. Put a task's or a scorer's beside its name, as in
`scorer: {name: list, separator: ";"}`. This page is written from the code by `tests/test_docs.py`.
"""
UNLISTED = {*OF_A_TASK_SET_BY_ASSAY, "pattern"}  # Every scorer has the last, and its page says so.


def flat(text):
    return " ".join((text or "").split())


def row(key, field):
    default = "" if field.is_required() else written(field.get_default(call_default_factory=True))
    shown = " (required)" if field.is_required() else f" (`{flat(default)}`)" if default else ""
    return f"- `{key}`{shown}: {flat(field.description)}\n"


def section(name, model, explained):
    yield f"\n### `{name}`\n\n{flat(model.__doc__.split(chr(10) * 2)[0])}\n"
    fields = {key: field for key, field in model.model_fields.items() if key not in UNLISTED}
    firsts = {key: explained.setdefault(row(key, f), name) for key, f in fields.items()}
    for first in dict.fromkeys(first for first in firsts.values() if first != name):
        shared = ", ".join(f"`{key}`" for key in firsts if firsts[key] == first)
        yield f"It takes {shared}, as [`{first}`](#{first}) does.\n"
    if own := [row(key, field) for key, field in fields.items() if firsts[key] == name]:
        yield from ("\n", *own)


def reference():
    explained = {}  # Each row stands once, under the first that has it.
    yield HEAD
    for title, kinds in (("Methods", METHODS), ("Tasks", TASKS), ("Scorers", SCORERS)):
        yield f"\n## {title}\n"
        for name, model in kinds.items():
            yield from section(name, model, explained)


def test_the_reference_is_current():
    page, text = ROOT / "docs/reference/options.md", "".join(reference())
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text, "utf-8")
    assert page.read_text("utf-8") == text


def prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    """The file and the anchor of each link within the repository."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_a_file_and_a_heading():
    pages = [*ROOT.glob("*.md"), *MANUAL, *ROOT.glob("examples/**/README.md")]
    found = [(page, *link) for page in pages for link in links(page)]
    assert sum(bool(anchor) for _, _, anchor in found) > 10
    broken = [
        f"{page}: {target}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    assert {target for target, _ in links(INDEX)} == set(MANUAL) - {INDEX}


def test_the_example_of_a_method_passes_its_own_test():
    blocks = CODE_BLOCK.findall((ROOT / "docs/guides/extending.md").read_text("utf-8"))
    names = {"__name__": __name__}
    exec("\n".join(code for language, code in blocks if language == "python"), names)
    assert "try/2/propose" in names["lab"].requests


def test_every_name_in_the_manual_can_be_used():
    manual = "\n".join(
        path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    )
    imports = re.findall(r"^from (?:assay|methods|labapp)\b\S* import .+", manual, re.M)
    dotted = re.findall(r"(?<![\w/.\"-])(assay\.\w+(?=[(`])|(?<=-m )labapp[\w.]+)", manual)
    assert imports and dotted
    exec("\n".join(imports), {})
    for name in set(dotted) - {
        f"assay.{group}" for group in ("methods", "tasks", "scorers", "sqlite3")
    }:
        pkgutil.resolve_name(name)
    tables = re.findall(r"^\| On \[?`(\w+).*\n((?:\|.*\n)+)", manual, re.M)
    assert {kind for kind, _ in tables} >= {"Method", "Task"}
    for kind, rows in tables:
        for cell in re.findall(r"^\| ([^|]+)", rows, re.M):
            for name in re.findall(r"`(\w+)", cell):
                assert hasattr(getattr(assay, kind), name), (kind, name)
