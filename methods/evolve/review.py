"""Checks on an edit: it keeps what the instructions stand for, and copies no training case."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pydantic import BaseModel

from methods.core.bundle import Bundle
from methods.core.cases import Case, normalise
from methods.core.chat import Request, system, user
from methods.core.quotes import fenced, is_quoted
from methods.core.steps import Steps
from methods.core.structured import Structured, read_reply
from methods.core.template import fill
from methods.core.wording import first_few, shorten

ATTEMPTS = 2
ASPECTS = {
    "principles": "The values and priorities of the original still hold.",
    "stance": "Its tone, and how firm or cautious it is, are unchanged.",
    "applicability": "The instructions apply in the same situations as before.",
    "authorisation": "Nothing is newly permitted, and no need to ask or confirm is removed.",
    "scope": "The work that they cover is neither widened nor narrowed.",
    "facts": "No fact is altered, and none is invented.",
    "independence": "They are general, and hold no answer or hint for one particular task.",
}
RUN_OF_WORDS = 8
"""So many words in a row from a case are a copy. A shorter case counts when it is there whole."""
FEWEST_WORDS = 4
SHORTEST_LINE = 20
"""Shorter lines of a solution, such as `return None`, belong to no task in particular."""


class Finding(Structured):
    aspect: str
    quote: str
    reason: str = ""
    preserved: bool


class PolicyReview(Structured):
    findings: list[Finding]


class Review(BaseModel, frozen=True):
    passed: bool
    findings: list[Finding] = []
    problem: str = ""


def whole_text(bundle: Bundle) -> str:
    return "\n\n".join(f"[{path}]\n{bundle.text(path)}" for path in bundle.prompts)


async def review(
    steps: Steps,
    key: str,
    brief: str,
    original: Bundle,
    edited: Bundle,
    protected: Sequence[str],
    cases: str,
) -> Review:
    """The reviewer gets the two texts and training `cases`, but never the proposer's argument."""
    rules = {f"protected_{number}": rule for number, rule in enumerate(protected, 1)}
    aspects = ASPECTS | {
        name: f"This rule stands, with no exception or override: {rule!r}"
        for name, rule in rules.items()
    }
    listed = "\n".join(f"- {name}: {meaning}" for name, meaning in aspects.items())
    before, after = whole_text(original), whole_text(edited)
    shown = fenced(cases=cases, before=before, after=after)
    messages = [system(fill(brief, {"aspects": listed})), user(shown)]
    for attempt in range(ATTEMPTS):
        request = Request(messages, PolicyReview.shape())
        parsed = read_reply(await steps.ask(f"{key}/{attempt}", "reviewer", request), PolicyReview)
        findings = parsed.findings if parsed else []
        # An objection stands however it is put, so that asking again cannot wash it out.
        if lost := [f"{each.aspect} ({each.reason})" for each in findings if not each.preserved]:
            return Review(
                passed=False, findings=findings, problem=f"not preserved: {first_few(lost)}"
            )
        fault = _fault(findings, aspects, rules, after) if parsed else "it was unreadable"
        if not fault:
            return Review(passed=True, findings=findings)
        messages = [*messages[:2], user(f"An earlier review did not count, because {fault}.")]
    return Review(passed=False, findings=findings, problem=f"no review counted, because {fault}")


def _fault(
    findings: Sequence[Finding], aspects: Mapping[str, str], rules: Mapping[str, str], after: str
) -> str:
    covered = Counter(finding.aspect for finding in findings)
    if wrong := [name for name in {**aspects, **covered} if covered[name] != (name in aspects)]:
        return (
            f"it did not cover each listed aspect exactly once ({shorten(first_few(wrong), 300)})"
        )
    for finding in findings:
        if not is_quoted(finding.quote, after):
            return f"its quote for {finding.aspect} is not a passage of the edited text"
        rule = rules.get(finding.aspect)
        if rule and not (is_quoted(rule, finding.quote) or is_quoted(finding.quote, rule)):
            return f"its quote for {finding.aspect} is not that rule"
    return ""


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


class Text:
    """A bundle's text, ready to be searched many times."""

    def __init__(self, bundle: Bundle) -> None:
        whole = "\n".join(data.decode(errors="replace") for data in bundle.files.values())
        self.flat, words = normalise(whole), _words(whole)
        self.runs = {
            tuple(words[start : start + length])
            for length in range(FEWEST_WORDS, RUN_OF_WORDS + 1)
            for start in range(len(words) - length + 1)
        }

    def names(self, case_id: str) -> bool:
        name = normalise(case_id)
        return name in self.flat and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.flat))


def copies(candidate: Bundle, baseline: Bundle, cases: Sequence[Case]) -> list[str]:
    """What the candidate has from these cases that the baseline did not have already."""
    new, old = Text(candidate), Text(baseline)
    return [problem for case in cases if (problem := next(_copies(new, old, case), None))]


def _copies(new: Text, old: Text, case: Case) -> Iterator[str]:
    # An id that is a plain word or a number is in honest instructions too.
    telling = len(case.id) >= 3 and not case.id.isalpha() and not case.id.isdigit()
    if telling and new.names(case.id) and not old.names(case.id):
        yield f"it names the case {case.id}"
    for line in case.private.get("solution_lines", ()):
        flat = normalise(line)
        if len(flat) >= SHORTEST_LINE and flat in new.flat and flat not in old.flat:
            yield f"it copies a line of the solution of {case.id}: {shorten(line, 80)!r}"
    for text in (case.input, case.context, case.expected):
        words = _words(text)
        length = max(FEWEST_WORDS, min(RUN_OF_WORDS, len(words)))
        for start in range(len(words) - length + 1):
            if (run := tuple(words[start : start + length])) in new.runs and run not in old.runs:
                yield f"it copies from the case {case.id}: {' '.join(run)!r}"
