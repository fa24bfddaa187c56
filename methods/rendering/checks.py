"""What every candidate must pass before anything is spent on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from methods.core.bundle import Bundle, is_plain_path
from methods.core.errors import AssayError
from methods.core.wording import one_line, shorten
from methods.rendering.syntax import syntax_problem
from methods.rendering.variables import variable_problems

MAX_FILES = 500
USUAL_MAX_BYTES = 2 * 2**20
SHORTEST_TELLING_TEXT = 40
"""A cut-off reply shorter than this could match a candidate by chance."""


class RejectedCandidate(AssayError):
    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__("The candidate is refused: " + "; ".join(problems) + ".")
        self.problems = list(problems)


def prompt_text(bundle: Bundle) -> str:
    """The prompt files without their layout, so that wrapping a line anew changes nothing."""
    return one_line("\n".join(bundle.text(path) for path in bundle.prompts))


@dataclass(frozen=True)
class CandidateRules:
    baseline: Bundle
    protected: Sequence[str] = ()
    max_bytes: int = USUAL_MAX_BYTES
    version: int = 2
    """Of the run's rules. Version 1 let a change break a file's syntax, and resumes so."""
    by_a_person: bool = False
    """A person may add or drop a variable, and change a locked file. A method may not."""

    def problems(self, candidate: Bundle, cut_off_replies: Iterable[str] = ()) -> list[str]:
        """Why this candidate may not be evaluated; empty when it may."""
        problems = self._path_problems(candidate) + self._size_problems(candidate)
        try:
            return problems + self._text_problems(candidate, cut_off_replies)
        except AssayError as error:
            return [*problems, error.message.rstrip(".")]

    def check(self, candidate: Bundle, cut_off_replies: Iterable[str] = ()) -> None:
        if problems := self.problems(candidate, cut_off_replies):
            raise RejectedCandidate(problems)

    def missing_protected(self, candidate: Bundle) -> list[str]:
        text = prompt_text(candidate)
        return [rule for rule in self.protected if one_line(rule) not in text]

    def _path_problems(self, candidate: Bundle) -> list[str]:
        baseline = self.baseline
        problems = [
            f"{path} is missing" for path in baseline.prompts if path not in candidate.files
        ]
        if candidate.prompts != baseline.prompts:
            problems.append("it names other prompt files than the baseline")
        if (candidate.tools, candidate.model_name) != (baseline.tools, baseline.model_name):
            problems.append("it has other tools than the baseline, or names its model elsewhere")
        for path in baseline.on(candidate.model).changed_paths(candidate):
            own = baseline.prompts if self.by_a_person else baseline.changeable
            allowed = path in own or path.startswith(f"{baseline.folder}/")
            if not (allowed and is_plain_path(path)):
                problems.append(f"{path!r} is not among the files that may change")
        return problems

    def _size_problems(self, candidate: Bundle) -> list[str]:
        if candidate.size > self.max_bytes:
            return [f"its {candidate.size:,} bytes pass baseline.max_bytes ({self.max_bytes:,})"]
        if len(candidate.files) > MAX_FILES:
            return [f"it has more than {MAX_FILES} files"]
        return []

    def _text_problems(self, candidate: Bundle, cut_off_replies: Iterable[str]) -> list[str]:
        problems = [
            f"it drops the protected text {shorten(rule, 80)!r}"
            for rule in self.missing_protected(candidate)
        ]
        for path in self.baseline.prompts:
            problems += variable_problems(self.baseline, candidate, path, self.by_a_person)
            texts = self.baseline.text(path), candidate.text(path)
            if self.version > 1 and (broken := syntax_problem(path, *texts)):
                problems.append(broken)
        old, new = prompt_text(self.baseline), prompt_text(candidate)
        for reply in map(one_line, cut_off_replies):
            if len(reply) >= SHORTEST_TELLING_TEXT and reply in new and reply not in old:
                return [*problems, "it holds text from a reply that was cut off"]
        return problems
