"""A task says what a case is and how a bundle is run on one. Any method can search on any task."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.wording import some
from methods.framework.harness import Harness, PromptHarness, TrialSize
from methods.rendering.generated.interfaces import has_code, signature_problems
from methods.rendering.prompt import Prompt, prompt_variables
from methods.rendering.snippet import render_snippet
from methods.scoring.base import Scorer


class Task(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """The usual task: one call with the prompt files and a row of a table."""

    name: str = "prompt"

    def roles(self) -> set[str]:
        return {"target"}

    def input_files(self) -> list[str]:
        """Files and folders that these settings name. They are frozen with the protocol."""
        return []

    def variables(self, bundle: Bundle) -> set[str]:
        """The columns that a case must bring."""
        return prompt_variables(bundle)

    def runs_code(self, bundle: Bundle) -> bool:
        """Whether a trial of this bundle needs the sandbox."""
        return has_code(bundle)

    def default_baseline(self) -> Bundle | None:
        """The baseline of a protocol that names none."""
        return None

    def read_cases(self, name: str, data: bytes, files: Mapping[str, bytes]) -> list[Case] | None:
        """The cases in a data file of the task's own format; None reads it as a table."""
        return None

    def audit(self, bundle: Bundle, cases: Sequence[Case], scorer: Scorer) -> None:
        """Raise AssayError for anything that would fail later, while nothing is spent."""
        Prompt(bundle)
        if has_code(bundle) and (faults := signature_problems(bundle)):
            raise AssayError(f"In {bundle.folder}, {some(faults, 5, '; ')}.")
        check_scorable(cases, scorer)

    def setup(self, files: Mapping[str, bytes]) -> Sequence[TrialSize]:
        """Calls that are made once a run."""
        return ()

    def snippet(self, prompts: Sequence[str], uses_side_folder: bool) -> str:
        """The lines that an application needs in order to run such a bundle, if it needs any."""
        return render_snippet(prompts) if uses_side_folder else ""

    def harness(self, scorer: Scorer) -> Harness:
        return PromptHarness(scorer)


def check_scorable(cases: Sequence[Case], scorer: Scorer) -> None:
    if problems := [f"{c.origin}: {p}" for c in cases if (p := scorer.problem_with(c.expected))]:
        listed = some(problems, 5, "; ")
        raise AssayError(f"The {scorer.name} scorer cannot use every case. {listed}.")
