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
from methods.core.framework.harness import TrialSize
from methods.core.framework.lab import Lab
from methods.core.framework.task import Material, Task
from methods.core.rendering.examples import ExamplePicker, as_example
from methods.core.rendering.manifest import ExampleSetting
from methods.core.template import fill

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


class Report(BaseModel):
    """What a method has reported, read from the run's metrics. Pages and reports all read this."""

    def origin(self) -> str:
        """A sentence on where the candidate came from, which stands beside the verdict."""
        return ""

    def notes(self) -> list[str]:
        """For every account of the run."""
        return []

    def details(self) -> list[str]:
        """The search step by step, for the Markdown report."""
        return []


class Method(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """A way to find a better bundle. Its fields are its options, and make its web form.

    A method needs only `name`, `work` and `search`:

        class Polite(Method, frozen=True):
            name = "polite"

            def work(self, train, validation):
                return Work(trials=2 * validation)

            async def search(self, lab, baseline):
                path = baseline.prompts[0]
                await lab.validate("baseline", baseline)
                polite = baseline.with_text(path, baseline.text(path) + " Thanks.")
                await lab.validate("polite", polite)
                return lab.best

    The other members have defaults. What only a few methods need is in optional.py.
    """

    name: ClassVar[str]
    title: ClassVar[str] = ""
    """Its plain name on pages, if its name will not do."""

    @abstractmethod
    def work(self, train: Sequence[Case], validation: int) -> Work: ...

    @abstractmethod
    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        """Propose the one candidate to confirm. Giving back the baseline means there is none.

        A resumed run calls this again from the top, so it must be deterministic.
        """

    # What it needs.

    version: ClassVar[int] = 1
    """Raise this when the search would take other steps. A paused search then starts again."""
    earlier_versions: ClassVar[tuple[int, ...]] = ()
    """Those whose steps it can still take, by asking `version`, so that they need no restart."""
    writes: ClassVar[Material | None] = "prompt text"
    """What its candidates change. Freezing refuses a task that would not read it."""
    shares_a_run: ClassVar[bool] = False
    """Whether it can search beside other methods. Its metrics then need names of their own."""

    def roles(self) -> set[str]:
        """The models that it calls, beyond those of the task."""
        return set()

    def splits(self) -> tuple[Split, ...]:
        """The cases it needs. With none it has no baseline and no verdict, only a conclusion."""
        return SPLITS

    def runs_code(self) -> bool:
        """Whether it needs the sandbox. Freezing refuses it where that cannot start."""
        return False

    def input_files(self) -> list[str]:
        """Files and folders that the options name. They are frozen with the protocol."""
        return []

    def other_models(self) -> set[str]:
        """The registered models that its options put in the target's place."""
        return set()

    def among(self, models: Sequence[str]) -> Self:
        """The method as it will run when the candidate names several models."""
        raise AssayError(f"candidate.model: {self.name} searches on one model, so name just one.")

    def audit(self, baseline: Bundle, files: Mapping[str, bytes]) -> None:
        """Raise AssayError for anything that would fail later, while nothing is spent."""

    def audit_task(self, task: Task) -> None:
        """Raise AssayError for a task that this method cannot search on."""

    @classmethod
    def prompts(cls) -> Mapping[str, str]:
        """The text files in the `prompts` folder beside it, by name. They are frozen with a run.

        `prompts/v1` has those that read otherwise in version 1, if it lists that version.
        """
        folder = Path(inspect.getfile(cls)).parent / "prompts"
        return {**_read_prompts(folder), **_read_prompts(folder / f"v{cls.version}")}

    @classmethod
    def prompt(cls, name: str, /, **values: str) -> str:
        return fill(cls.prompts()[name], values)

    # What is said of its runs.

    report_type: ClassVar[type[Report]] = Report

    @classmethod
    def notes(cls, metrics: Metrics) -> list[str]:
        return cls.report_type.model_validate(metrics).notes()

    @classmethod
    def details(cls, metrics: Metrics) -> list[str]:
        return cls.report_type.model_validate(metrics).details()

    @classmethod
    def approval_problem(cls, metrics: Metrics, candidate_sha256: str) -> str | None:
        """Why a keep by this method may still not be approved, from what it has reported."""
        return None

    def controls(self, train: Sequence[Case]) -> Mapping[str, Control]:
        """Whatever learns from labelled cases should beat looking the answer up among them."""
        if not any(case.expected for case in train):
            return {}
        picker = ExamplePicker(list(map(as_example, train)), ExampleSetting(select="nearest", k=1))
        return {"nearest example's label": lambda c: picker.pick(c.input, c.context)[0].answer}


@cache
def _read_prompts(folder: Path) -> Mapping[str, str]:
    return {path.stem: path.read_text("utf-8").strip() for path in sorted(folder.glob("*.md"))}
