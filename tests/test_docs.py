"""The options reference is written from the code: `UPDATE_DOCS=1 pytest tests/test_docs.py`."""

import os
import re
from pathlib import Path

from labapp.console.summaries import SUMMARIES
from labapp.web.forms.settings_fields import written
from methods.registry import METHODS, SCORERS, TASKS

ROOT = Path(__file__).parent.parent
HEAD = """# Reference

Every command, and the settings of every method, task and scorer. Each command explains its own
flags with `--help`. This page is written from the code by `tests/test_docs.py`.
"""


def flat(text):
    return " ".join((text or "").split()).replace("|", "\\|")


def section(name, model, skip):
    yield f"\n### `{name}`\n\n{flat(model.__doc__.split(chr(10) * 2)[0])}\n"
    fields = {key: field for key, field in model.model_fields.items() if key not in skip}
    if fields:
        yield "\n| Setting | Default | Meaning |\n| --- | --- | --- |\n"
    for key, field in fields.items():
        default = (
            "" if field.is_required() else written(field.get_default(call_default_factory=True))
        )
        shown = "required" if field.is_required() else f"`{flat(default)}`" if default else "none"
        yield f"| `{key}` | {shown} | {flat(field.description)} |\n"


def reference():
    yield HEAD + "\n## Commands\n\n| Command | Does |\n| --- | --- |\n"
    yield from (f"| `assay {name}` | {summary} |\n" for name, summary in SUMMARIES.items())
    for title, kinds, skip in (
        ("Methods, under `options`", METHODS, ()),
        ("Tasks, under `task`", TASKS, ("name",)),
        (
            "Scorers, under `scorer`",
            SCORERS,
            ("name", "version", "pattern", "location", "source_sha256"),
        ),
    ):
        yield f"\n## {title}\n"
        for name, model in kinds.items():
            yield from section(name, model, skip)


def test_the_reference_is_current():
    page, text = ROOT / "docs/reference/options.md", "".join(reference())
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text, "utf-8")
    assert page.read_text("utf-8") == text


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 10
    assert [link for link in links if not link.exists()] == []
