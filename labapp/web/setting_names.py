"""What pages call each key of a protocol. The form's labels and the advice both come from here."""

from collections.abc import Mapping

from pydantic import BaseModel

from methods.core.registry import METHODS, SCORERS, TASKS

NAMES: dict[str, tuple[str, str]] = {
    "question": ("Question", "What this run should find out. It becomes the run's title."),
    "method": ("Method", ""),
    "options": ("Method options", ""),
    "models": ("Other models", ""),
    "models.target": ("Model", "The one that your application calls."),
    "models.optimizer": ("Optimizer model", "Proposes changes, and fills each role left empty."),
    "models.user": ("User model", "Plays each case's scenario."),
    "models.judge": ("Judge model", "Grades replies by a rubric."),
    "models.fallback": ("Fallback model", "Takes over from a helping model that keeps failing."),
    "models.gateway": ("Gateway model", "The one that your own application calls through Assay."),
    "models.embedder": ("Embedding model", "For a method that searches by embeddings."),
    "baseline": ("Prompt", ""),
    "baseline.repo": ("Where the prompt is", ""),
    "baseline.ref": ("Revision", "A branch, tag or commit. Else the latest."),
    "baseline.text": ("Prompt", "As your application sends it. Write a variable as {{name}}."),
    "baseline.files": ("Prompt files", "Paths, or addresses such as app.py#SYSTEM, one a line."),
    "baseline.change": ("Files that may change", "If not all of them, one a line."),
    "baseline.tools": ("Tools", "The path of a JSON file that defines them, such as tools.json."),
    "baseline.model": ("Where the model is named", "Such as settings.py#MODEL. Apply changes it."),
    "baseline.template": ("Template syntax", "How your application fills in variables."),
    "baseline.roles": ("Roles", "Each file's, one a line, such as ask.md: user"),
    "baseline.values": (
        "Fixed values",
        "A variable is filled from the column of its name. Fix others here, one a line: shop: Acme",
    ),
    "baseline.protected": ("Protected text", "Passages that must be kept, one a line."),
    "baseline.max_bytes": ("Largest size in bytes", ""),
    "candidate": ("Your new version", ""),
    "candidate.text": ("Your new version", "The whole text."),
    "candidate.ref": ("Your new version's revision", "A branch or commit, in place of its text."),
    "candidate.whole": ("Remove files that it lacks", ""),
    "candidate.model": ("Model to try", "In place of today's. Put commas between several."),
    "request": ("Request settings", ""),
    "request.max_tokens": ("Most output tokens", ""),
    "request.stop": ("Stop sequences", ""),
    "task": ("Task", ""),
    "task.tools": ("Tool class", "One that an admin has registered. It answers the agent's calls."),
    "data": ("Cases", ""),
    "data.dataset": ("Cases", ""),
    "data.file": ("A file of cases", "A spreadsheet or JSON Lines, with input and expected."),
    "data.protocol": ("An earlier run's cases", "The hash of its protocol."),
    "data.duplicates": ("Cases in two splits", ""),
    "data.unanswered": ("Unanswered cases", "Those with no expected answer."),
    "data.failure_kinds": ("Kinds of failure", "A run that sorted failures. Each kind is a slice."),
    "data.columns": ("Columns", ""),
    "data.columns.input": ("Input column", "It also fills the prompt's variable of that name."),
    "data.split": ("Shares", ""),
    "data.split.train": ("Training share", "Such as 0.4. The three add up to 1."),
    "data.split.validation": ("Validation share", ""),
    "data.split.heldout": ("Held-out share", ""),
    "data.split.seed": ("Split seed", ""),
    "data.log": ("Is it a log?", "A file of logged requests to a model."),
    "data.with_prompt": ("With prompt", "Of a log, only requests whose system prompt has this."),
    "data.sample": ("Sample", "Of a log, how many requests to take."),
    "data.encoding": ("Encoding", "If not UTF-8. Excel on Windows often saves CSV as cp1252."),
    "data.sheet": ("Sheet", "Its name, if the workbook has several."),
    "data.header_row": ("Header row", "Rows count from 1. Give 0 if there is no header."),
    "data.system_turns": ("System turns", "Those that a case's own messages start with."),
    "data.similar": ("Similar cases", "Those that differ only in numbers, ids or punctuation."),
    "scorer": ("Scorer", "How a reply is graded. For free text or lists, choose one."),
    "budget": ("Limits", ""),
    "budget.usd": ("Dollars, at most", ""),
    "budget.calls": ("Calls, at most", ""),
    "budget.tokens": ("Tokens, at most", ""),
    "budget.tool_calls": ("Tool calls, at most", ""),
    "budget.minutes": ("Minutes, at most", ""),
    "decision": ("What counts as better", ""),
    "decision.confidence": ("Confidence", "0.95 is 95%."),
    "decision.sealed": ("Sealed", "No for regression checks. Such a result counts as unproven."),
    "guardrails": ("Guardrails", ""),
    "aa": ("Test the baseline against itself", "True, false, or on how many training groups."),
    "stop_after": ("Stop after", ""),
    "reuse": ("Reuse recorded replies", ""),
}
"""A label and its help, by key. Any other key is called by its own words."""
KINDS: Mapping[str, Mapping[str, type[BaseModel]]] = {
    "method": METHODS,
    "scorer": SCORERS,
    "task": TASKS,
}


def label_of(key: str) -> str:
    if key in NAMES:
        return NAMES[key][0]
    section, _, last = key.rpartition(".")
    noun = {"models": " model", "data.columns": " column"}.get(section, "")
    return last.replace("_", " ").capitalize() + noun


def help_of(key: str) -> str:
    return NAMES[key][1] if key in NAMES else ""


def title_of(name: str, kind: type) -> str:
    """The plain name of a method, scorer or task. One under a new name does not inherit it."""
    named = (vars(each) for each in kind.__mro__ if vars(each).keys() & {"name", "title"})
    title = next((each.get("title") for each in named), None)
    return str(title or name.replace("_", " ").capitalize())
