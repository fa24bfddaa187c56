"""`compare`: no search, only the test of candidates that the user wrote."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Self

from pydantic import BaseModel, Field

from methods.compare.conditions import (
    Condition,
    cells,
    contrast,
    emptied,
    most_promising,
    no_instructions,
)
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case, Split
from methods.core.errors import AssayError, OutOfBudget
from methods.core.framework.lab import Lab, Validation
from methods.core.framework.method import Control, Method, Report, Work
from methods.core.framework.optional import TestsWritten
from methods.core.settings import validate
from methods.core.stats.verdict import points
from methods.core.wording import first_few, suggest

Name = Annotated[str, Field(pattern=r"^\w[\w.:-]{0,39}$")]
BASELINE, CANDIDATE, NONE, BEST = "baseline", "candidate", "none", "best"


class Contrast(BaseModel):
    """A condition's score and its lead over the baseline, or one effect of a 2×2."""

    name: str
    sha256: str = ""
    score: float | None = None
    difference: float | None = None
    lower: float | None = None
    upper: float | None = None


class Conditions(BaseModel):
    confirm: str
    chosen: str = ""
    rows: list[Contrast]
    effects: list[Contrast] = []


class CompareReport(Report):
    conditions: Conditions | None = None

    def details(self) -> list[str]:
        effects = self.conditions.effects if self.conditions else []
        return [
            f"{each.name}: {points(each.difference or 0)} points on validation." for each in effects
        ]


class Compare(Method, TestsWritten, frozen=True):
    """Test a change that you wrote yourself."""

    title = "Test my edit"
    name = "compare"
    report_type = CompareReport
    writes = None

    conditions: dict[Name, Condition] = Field({}, max_length=20)
    """Further versions by name, each a `dir`, `text` or `model`. They are scored on validation."""
    no_instructions: bool = False
    """Add the control `none`, whose files are empty."""
    factorial: dict[Name, str] = {}
    """Two baseline files by name, for a 2×2: adds `neither`, each name alone, and `both`."""
    confirm: str = CANDIDATE
    """The one condition that goes on to the held-out cases. `best` lets validation choose."""

    @property
    def explores(self) -> bool:
        return bool(self.conditions or self.no_instructions or self.factorial)

    @property
    def chooses(self) -> bool:
        is_a_name = BEST in self.conditions or BEST in self.factorial
        return self.confirm == BEST and self.explores and not is_a_name

    def other_models(self) -> set[str]:
        return {condition.model for condition in self.conditions.values()} - {""}

    def among(self, models: Sequence[str]) -> Self:
        if twice := sorted(self.conditions.keys() & set(models)):
            raise AssayError(f"options.conditions: {twice[0]} is the name of a candidate's model.")
        options = {"confirm": BEST} | self.model_dump(exclude_unset=True)
        conditions = {name: Condition(model=name) for name in models} | self.conditions
        return validate(type(self), options | {"conditions": conditions}, "options")

    def splits(self) -> tuple[Split, ...]:
        return ("validation", "heldout") if self.explores else ("heldout",)

    def needs_draft(self) -> bool:
        return not self.explores

    def named_candidate(self, written: Mapping[str, Bundle]) -> Bundle | None:
        return None if self.chooses else written[self.confirm]

    def input_files(self) -> list[str]:
        return [condition.dir for condition in self.conditions.values() if condition.dir]

    def controls(self, train: Sequence[Case]) -> Mapping[str, Control]:
        return {}  # It learns nothing from the training cases.

    def work(self, train: Sequence[Case], validation: int) -> Work:
        others = len(self.conditions) + self.no_instructions + (2 if self.factorial else 0)
        others -= self.chooses  # It then seldom has a `candidate` as well.
        return Work(trials=validation * (2 + others) if self.explores else 0)

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        bundles, scored = self.written_bundles(baseline, lab.draft, lab.files), {}
        try:
            for name, bundle in bundles.items() if self.explores else ():
                lab.progress(f"Scoring the condition {name}")
                parent = None if name == BASELINE else baseline
                scored[name] = await lab.validate(
                    name, bundle, parent=parent, note=name, whole=True
                )
                lab.report("conditions", self._table(scored, lab.decision.alpha(1)))
        except OutOfBudget as out:
            # Let pass, this would have the best so far confirmed, and not the one named.
            lab.report("search_stopped_by", out.limit)
        if not self.chooses:
            return bundles[self.confirm]
        if not (others := {name: each for name, each in scored.items() if name != BASELINE}):
            lab.conclude("The budget ran out before any condition was scored.")
            return baseline
        chosen = most_promising(scored[BASELINE], others, lab.decision)
        lab.report("conditions", self._table(scored, lab.decision.alpha(1)) | {"chosen": chosen})
        return bundles[chosen]

    def written_bundles(
        self, baseline: Bundle, draft: Bundle | None, files: Mapping[str, bytes]
    ) -> dict[str, Bundle]:
        named = [(BASELINE, baseline), *([(CANDIDATE, draft)] if draft else [])]
        named += [(name, each.over(baseline, files)) for name, each in self.conditions.items()]
        if self.no_instructions:
            named.append((NONE, no_instructions(baseline)))
        if self.factorial:
            named += self._cells(baseline, draft).items()
        if len(bundles := dict(named)) < len(named) or {"neither", "both"} & set(self.factorial):
            raise AssayError(
                f"options: conditions share a name: {first_few([n for n, _ in named])}."
            )
        if not self.chooses and self.confirm not in bundles.keys() - {BASELINE}:
            hint = suggest(self.confirm, bundles.keys() - {BASELINE})
            raise AssayError(f"options.confirm must name the one condition to confirm. {hint}")
        return bundles

    def _cells(self, baseline: Bundle, draft: Bundle | None) -> dict[str, Bundle]:
        paths = list(self.factorial.values())
        if len(paths) != 2 or len(set(paths) & set(baseline.prompts)) != 2:
            raise AssayError(
                f"options.factorial needs two of the files {first_few(baseline.prompts)}."
            )
        off, on = (baseline, draft) if draft else (emptied(baseline, paths), baseline)
        if same := [path for path in paths if off.files[path] == on.files[path]]:
            raise AssayError(f"options.factorial: {same[0]} is the same with and without.")
        return cells(self.factorial, off, on)

    def _table(self, scored: Mapping[str, Validation], alpha: float) -> Json:
        def between(*terms: tuple[float, str]) -> Json:
            weighted = [(weight, scored[name].scores) for weight, name in terms]
            return contrast(weighted, alpha, scored[BASELINE].sizes)

        rows = [
            {"name": name, "sha256": each.bundle.sha256, "score": each.mean}
            | (between((1, name), (-1, BASELINE)) if name != BASELINE else {})
            for name, each in scored.items()
        ]
        effects = []
        if self.factorial and "both" in scored:
            one, other = self.factorial
            for name, rest in ((one, other), (other, one)):
                terms = (0.5, name), (-0.5, "neither"), (0.5, "both"), (-0.5, rest)
                effects.append({"name": name} | between(*terms))
            joint = between((1, "both"), (-1, one), (-1, other), (1, "neither"))
            effects.append({"name": "interaction"} | joint)
        return {"confirm": self.confirm, "rows": rows, "effects": effects}
