"""Advice on a page names that page's controls, and no flag, key or command."""

import ast
import re
from pathlib import Path

import pytest

from labapp.catalog.models import LanguageModel
from labapp.dialects.failures import Failure
from labapp.dialects.rejected_settings import Adaptation
from labapp.providers import advice
from labapp.web.advice import KEY, for_a_page

ROOT = Path(__file__).parents[3]
NOT_FOR_PAGES = re.compile(
    r"/(console|management|migrations|embedded|api|demo|mining)/|/(cli|pytest_plugin)\.py"
    r"|/evidence/(ci|reports|markdown)\.py|/repository/programs\.py|/(web|providers)/advice\.py"
)
"""Code that speaks only to a terminal, a program or a Markdown file, or is tested apart."""
ONLY_IN_A_SHELL = re.compile(
    r"“(assay (demo|doctor|move|export|capability|resume --unchanged)|git |--security-opt)[^”]*”"
    r'|"--verbose"'
)
"""What no page can do, so that advice has to name the command."""
UNFIT = re.compile(rf"`|(?<![\w-])--[a-z]|“assay |(?<![\w./-]){KEY}")


def sentences(node):
    """Each text that is not a docstring, with a likely word in place of each variable."""
    if isinstance(node, ast.JoinedStr):
        text = "".join(p.value if isinstance(p, ast.Constant) else "{}" for p in node.values)
        yield text.replace("request.{}", "request.stop").replace("{}", "calls")
    elif isinstance(node, ast.Constant):
        yield str(node.value)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from sentences(child)


def messages():
    for path in [*ROOT.glob("methods/**/*.py"), *ROOT.glob("labapp/**/*.py")]:
        if not NOT_FOR_PAGES.search(path.relative_to(ROOT).as_posix()):
            yield from sentences(ast.parse(path.read_text()))
    terms = advice.Commands(LanguageModel(name="small"))
    for kind in advice.FIXES:
        yield advice.fix(terms, Failure(kind, ""), None)


def test_no_message_would_reach_a_page_in_the_command_lines_terms():
    """Mend an offender by giving its key a field, or its command a phrase in web/advice.py."""
    is_prose = re.compile(r"(?!\(\?|assay | --).*[a-z]{2,} [a-z]{2,}\b", re.DOTALL).match
    shown = [for_a_page(text) for text in messages() if UNFIT.search(text) and is_prose(text)]
    assert len(shown) > 200
    unfit = [text for text in shown if UNFIT.search(ONLY_IN_A_SHELL.sub("", text))]
    assert not unfit, "\n".join(unfit)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Raise budget.usd.", "Raise “Dollars, at most”."),
        ("Use `task: conversation`.", "Use “Task” set to “Conversation”."),
        ("So `f1` was chosen.", "So “Shared words” was chosen."),
        ("It has no `user_turns`.", "It has no “user_turns”."),
        ("data.csv, in 'budget.usd `x`'", "data.csv, in 'budget.usd `x`'"),
        (
            advice.fix(advice.Commands(LanguageModel(name="m")), None, Adaptation("tools", False)),
            "Change that setting on the model's page under Admin (“Tools” off)",
        ),
    ],
)
def test_keys_become_labels_and_a_users_own_words_stay(written, shown):
    assert for_a_page(written) == shown


def test_each_page_rewords_the_advice_that_it_shows():
    raw = re.compile(r"\{\{ (warning|message|finding\.message|(run|tried|summary)\.reason) \}\}")
    templates = [*ROOT.glob("templates/**/*.html"), *ROOT.glob("labapp/**/*.html")]
    # A notebook's reader writes Python, and an erased run's reason holds no advice.
    assert {t.stem for t in templates if raw.search(t.read_text())} <= {"notebook", "erased"}
