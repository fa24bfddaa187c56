"""A task's text: the commit's message, or what a model makes of the commit."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from labapp.catalog.models import find_model
from labapp.extensions.repository.mining.history import Commit
from labapp.extensions.repository.mining.recipe import Recipe
from labapp.extensions.repository.models import Dropped
from labapp.lifecycle.controls import Proposal
from labapp.lifecycle.drafting import as_yaml
from labapp.lifecycle.tries import try_on
from labapp.protocols.experiment import Experiment
from labapp.protocols.frozen import build_scorer, build_task
from labapp.runs.models import Run
from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.registry import METHODS, USUAL_TASK, WRITTEN_METHOD
from methods.core.rendering.checks import CandidateRules
from methods.core.spend import Budget
from methods.core.stats.decision import Decision
from methods.core.wording import one_line, shorten

BRIEF = Path(__file__).with_name("describe.md")
SHOWN_DIFF = 20_000
FEWEST_WORDS = 4
TELLING_LINE = 30
"""A shorter line of the solution could be in a task by chance."""


def _diffs(commit: Commit, recipe: Recipe) -> tuple[str, str]:
    source = list(filter(recipe.is_source, commit.changes))
    return commit.diff(commit.tests(recipe)), commit.diff(source)


def fault_of(text: str, commit: Commit, recipe: Recipe) -> Dropped | None:
    if len(text.split()) < FEWEST_WORDS and len(text.encode()) < 40:  # Some scripts have no spaces.
        return Dropped.SAYS_LITTLE
    tests, source = _diffs(commit, recipe)
    lines = {
        sign: {one_line(line[1:]) for line in source.splitlines() if line[:1] == sign != line[1:2]}
        for sign in "+-"
    }
    said, known = one_line(text), one_line(tests)
    # A line that opens a block is likely a signature, which a task has to give.
    added = (line for line in lines["+"] - lines["-"] if not line.endswith((":", "{")))
    gives_away = any(len(n) >= TELLING_LINE and n in said and n not in known for n in added)
    return Dropped.GIVES_AWAY if gives_away else None


def propose_wording(
    commits: Sequence[Commit], recipe: Recipe, model: str, usd: Decimal
) -> Proposal:
    """As a try, so that it is metered and capped, and no commit is paid for twice."""
    if (spec := find_model(model).spec()).application:
        raise AssayError(f"{model} is an application, and cannot write tasks.")
    cases = []
    for commit in commits:
        tests, source = (shorten(each, SHOWN_DIFF) for each in _diffs(commit, recipe))
        shown = f"# Message\n\n{commit.message}\n\n# Tests\n\n{tests}\n\n# Source\n\n{source}"
        cases.append(Case(commit.sha, shown, "", group=commit.sha))
    brief = Bundle((BRIEF.name,), {BRIEF.name: BRIEF.read_bytes()})
    experiment = Experiment(
        kind="try",
        question="What task does each commit solve?",
        method=METHODS[WRITTEN_METHOD](),
        task=build_task({"name": USUAL_TASK}),
        scorer=build_scorer({"name": "exact"}),
        models={"target": spec},
        budget=Budget(usd=usd),
        decision=Decision(),
        seed=0,
        files={},
        rules=CandidateRules(brief),
        draft=brief,
    )
    source = as_yaml(
        {
            "question": experiment.question,
            "method": WRITTEN_METHOD,
            "models": {"target": model},
            "baseline": {"text": {BRIEF.name: brief.text(BRIEF.name)}},
            "budget": {"usd": str(usd)},
        }
    )
    return try_on(source, experiment, cases, usd)


def texts_of(run: Run) -> dict[str, str]:
    """By commit. A reply that was cut off or refused is empty."""
    trials = run.trials.values_list("case_id", "flaw", "answer")
    return {sha: "" if flaw else answer.strip() for sha, flaw, answer in trials}
