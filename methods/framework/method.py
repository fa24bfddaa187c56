"""What a method is: its options, its estimate of work, and its search."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel

from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import SPLITS, Case, Split
from methods.core.errors import AssayError
from methods.core.template import fill
from methods.framework.harness import TrialSize
from methods.framework.lab import Lab
from methods.framework.task import Material, Task
from methods.rendering.examples import ExamplePicker, as_example
from methods.rendering.manifest import ExampleSetting

Metrics = Mapping[str, Json]
"""All that a run has reported, by name."""
Control = Callable[[Case], str]
"""Answers a case with no model, to show what the data gives away for free."""


@dataclass(frozen=True)
class Work:
    """What a whole search will likely do, for the plan."""

    trials: float = 0
    """Runs of a bundle on one training or validation case."""
    calls: Sequence[TrialSize] = ()
    """Calls outside trials; `calls` is their number, and the sizes are those of one."""
    added_bytes: float = 0
    """How much longer than the baseline's a candidate's prompt is expected to be."""
    first_added_bytes: float | None = None
    """The same for the first candidate, where that is smaller."""
    least_candidates: int = 1
    """With a budget that cannot validate this many, the search would tell nothing."""
    practised: float = 0
    """The training cases that it runs, each as often as it does."""
    practised_at_once: int = 1
    """It learns nothing from fewer."""


class Method(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """A method's fields are its options. The web form and the reference docs come from them."""

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise this when the search would take other steps."""
    earlier_versions: ClassVar[tuple[int, ...]] = ()
    """Those whose steps it can still take, by asking `version`. Others' runs refuse to resume."""
    takes_draft: ClassVar[bool] = False
    """Whether the protocol supplies the candidate's files."""
    baseline_alone: ClassVar[bool] = False
    """Whether the run scores the baseline alone, and so has no candidate and no verdict."""
    uses_side_folder: ClassVar[bool] = False
    """Whether its candidates need the render call in the user's application."""
    instead_of_side_folder: ClassVar[str] = ""
    """What the plan offers to a user whose application cannot make that call."""

    writes: ClassVar[Material | None] = "prompt text"
    """What its candidates change. Freeze refuses a task that would not read it."""
    aims_to_save: ClassVar[bool] = False
    """Whether the objective is cost, where the protocol names none."""
    shares_a_run: ClassVar[bool] = False
    """Whether it can search in a heat beside others. Its metrics then need names of their own."""

    def splits(self) -> tuple[Split, ...]:
        """The cases it needs. With none it has no baseline and no verdict, only a conclusion."""
        return SPLITS

    def roles(self) -> set[str]:
        """The models that it calls, beyond those of the task."""
        return set()

    def runs_code(self) -> bool:
        """Whether it needs the sandbox. Freeze refuses it where that cannot start."""
        return False

    def needs_draft(self) -> bool:
        return self.takes_draft

    def other_models(self) -> set[str]:
        """The registered models that its options put in the target's place."""
        return set()

    def among(self, models: Sequence[str]) -> Self:
        """The method as it will run when the candidate names several models."""
        raise AssayError(f"candidate.model: {self.name} searches on one model, so name just one.")

    def default_task(self) -> Task | None:
        """The task of a protocol that names none, if it is not the usual one."""
        return None

    def input_files(self) -> list[str]:
        """Files and folders that the options name. They are frozen with the protocol."""
        return []

    def audit(self, baseline: Bundle, files: Mapping[str, bytes]) -> None:
        """Raise AssayError for anything that would fail later, while nothing is spent."""

    def audit_cases(self, train: Sequence[Case], shown_answer: Callable[[str], str]) -> None:
        """Raise AssayError for training cases that this method cannot learn from."""

    def audit_task(self, task: Task) -> None:
        """Raise AssayError for a task that this method cannot search on."""

    def fitted_to(self, task: Task, baseline: Bundle) -> Self:
        """The method as it will run. Raises AssayError if its changes could not move the score."""
        if why := self.writes and task.why_ignored(self.writes, baseline):
            raise AssayError(f"{self.name} cannot run on {task.name} tasks: {why}.")
        return self

    def written_bundles(
        self, baseline: Bundle, draft: Bundle | None, files: Mapping[str, bytes]
    ) -> Mapping[str, Bundle]:
        """The bundles that the user wrote, by name. Freeze checks each."""
        return {}

    def named_candidate(self, written: Mapping[str, Bundle]) -> Bundle | None:
        """The one of those that is to be confirmed, whatever the others score."""
        return None

    def changes(self, baseline: Bundle) -> list[str]:
        """The files and folders that its candidates may change; for the plan."""
        text = baseline.changeable if self.writes == "prompt text" else []
        return text + [f"{baseline.folder}/"] * self.uses_side_folder

    def contenders(self, baseline: Bundle) -> Sequence[Bundle]:
        """The candidates, cheapest first, when all are known before the search; for the plan."""
        return ()

    def controls(self, train: Sequence[Case]) -> Mapping[str, Control]:
        """Whatever learns from labelled cases should beat looking the answer up among them."""
        if self.takes_draft or not any(case.expected for case in train):
            return {}
        picker = ExamplePicker(list(map(as_example, train)), ExampleSetting(select="nearest", k=1))
        return {"nearest example's label": lambda c: picker.pick(c.input, c.context)[0].answer}

    @abstractmethod
    def work(self, train: Sequence[Case], validation: int) -> Work: ...

    @abstractmethod
    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        """Propose the one candidate to confirm. Giving back the baseline means there is none.

        A resumed run calls this again from the top, so it must be deterministic.
        """

    @classmethod
    def approval_problem(cls, metrics: Metrics, candidate_sha256: str) -> str | None:
        """Why a keep by this method may still not be approved, from what it has reported."""
        return None

    @classmethod
    def notes(cls, metrics: Metrics) -> list[str]:
        """What the command line and the written reports say of its search."""
        return []

    @classmethod
    def details(cls, metrics: Metrics) -> list[str]:
        """Its search, step by step, for the Markdown report."""
        return []

    def frozen_prompts(self) -> Mapping[str, str]:
        """Those that a run is frozen with. It does not resume once they have changed."""
        return self.prompts()

    @classmethod
    def as_of(cls, version: int) -> type[Self]:
        """The method as a run that was frozen under an earlier version knows it."""
        if version not in cls.earlier_versions:
            return cls
        return type(cls.__name__, (cls,), {"version": version, "__module__": cls.__module__})

    @classmethod
    def prompts(cls) -> Mapping[str, str]:
        """The text files in the method's `prompts` folder, by name.

        `prompts/v1` has those that read otherwise in version 1, and `prompts/v2` those new in 2.
        """
        folder = Path(inspect.getfile(cls)).parent / "prompts"
        return {**_read_prompts(folder), **_read_prompts(folder / f"v{cls.version}")}

    @classmethod
    def prompt(cls, name: str, /, **values: str) -> str:
        return fill(cls.prompts()[name], values)


@cache
def _read_prompts(folder: Path) -> Mapping[str, str]:
    return {path.stem: path.read_text("utf-8").strip() for path in sorted(folder.glob("*.md"))}
