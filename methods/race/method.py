"""`race`: several methods on one budget and the same cases, and one look for the best of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Self, cast

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.framework import optional
from methods.core.framework.heats import CUT_SHORT, Heat, RaceLab
from methods.core.framework.lab import Lab
from methods.core.framework.method import Control, Method, Metrics, Report, Work
from methods.core.framework.task import Task
from methods.core.registry import METHODS, USUAL_ENTRANTS
from methods.core.settings import validate
from methods.core.wording import first_few, suggest


class Standings(BaseModel):
    """What a race reports."""

    baseline: float
    heats: list[Heat]
    winner: str | None
    """None until every heat has ended."""
    to_come: list[str] = []
    ahead: float | None = Field(None, exclude=True)
    """The score of the heat under way, if it beats those that have ended."""

    @property
    def leaders(self) -> list[str]:
        """Those with the best score so far, if it beats the baseline. The earliest is first."""
        if self.ahead:
            return self.to_come[:1]
        best = max((heat.score for heat in self.heats), default=self.baseline)
        return [heat.method for heat in self.heats if heat.score == best > self.baseline]

    def place(self, method: str) -> str:
        if method not in self.leaders:
            return ""
        if method != self.leaders[0]:
            return f"tied with {self.leaders[0]}"
        return "winner" if self.winner else "leading"

    def __str__(self) -> str:
        results = [f"baseline {self.baseline:.1%}"]
        for heat in self.heats:
            score = f"{heat.score:.1%}" if heat.score > self.baseline else "no gain"
            remarks = [place] if (place := self.place(heat.method)) else []
            remarks += [CUT_SHORT[heat.ending]] if heat.ending in CUT_SHORT else []
            results.append(
                f"{heat.method} {score}" + (f" ({', '.join(remarks)})" if remarks else "")
            )
        results += [
            f"{method} {self.ahead:.1%} so far (leading)"
            if self.place(method)
            else f"{method} not finished"
            for method in self.to_come
        ]
        return f"On validation, which is no evidence: {', '.join(results)}."


def _can_enter() -> dict[str, type[Method]]:
    return {name: method for name, method in METHODS.items() if method.shares_a_run}


def _with_options(written: Json) -> Json:
    """A list, in the order of the heats, with every default written out for the freeze."""
    if isinstance(written, dict):
        written = [{**_mapping(options), "name": name} for name, options in written.items()]
    if not isinstance(written, list):
        return written
    entries = [entry if isinstance(entry, dict) else {"name": entry} for entry in written]
    names = [entry.get("name") for entry in entries]
    if len(names) < 2:
        raise ValueError("a race needs at least 2 methods")
    if None in names:
        raise ValueError("write a method with options as {name: METHOD, OPTION: VALUE}")
    if repeated := [name for n, name in enumerate(names) if name in names[:n]]:
        raise ValueError(f"{repeated[0]} is entered twice")
    return [{"name": m.name, **m.model_dump(mode="json")} for m in map(_entrant, entries)]


def _mapping(options: Json) -> Json:
    if not isinstance(options, dict | None):
        raise ValueError("give each method's options as a mapping, or leave them empty")
    return options or {}


def _entrant(entry: Mapping[str, Json]) -> Method:
    if (method := METHODS.get(name := str(entry["name"]))) is None or not method.shares_a_run:
        raise AssayError(f"options.methods: {name!r} cannot race. {suggest(name, _can_enter())}")
    options = {key: value for key, value in entry.items() if key != "name"}
    return validate(method, options, f"options.methods.{method.name}")


class RaceReport(Report):
    race: Standings | None = None
    share: dict[str, int] = {}
    """Of each limit, for one heat."""
    scores_so_far: list[float] = []

    @model_validator(mode="after")
    def _with_the_heat_under_way(self) -> Self:
        """The standings have only the heats that have ended."""
        if (race := self.race) and not race.winner:
            theirs = {mark.score for heat in race.heats for mark in heat.marks}
            best = max(set(self.scores_so_far) - theirs, default=0)
            to_beat = max([race.baseline, *(heat.score for heat in race.heats)])
            race.ahead = best if best > to_beat else None
        return self

    def origin(self) -> str:
        if not (race := self.race) or not race.winner:
            return ""
        tied = race.leaders[1:]
        beaten = [heat.method for heat in race.heats if heat.method not in race.leaders]
        how = [f"ahead of {first_few(beaten)}"] if beaten else []
        how += [f"level with {first_few(tied)} but entered first"] if tied else []
        return f"The method {race.winner} won the race, {', and '.join(how)}."

    @property
    def entrants(self) -> dict[str, type[Method]]:
        """Those that have begun."""
        if not self.race:
            return {}
        names = [*(heat.method for heat in self.race.heats), *self.race.to_come[:1]]
        return {name: METHODS.get(name, Method) for name in names}


class Race(Method, optional.HasEntrants, optional.AuditsCases, optional.NamesChanges, frozen=True):
    """Give several methods an equal share of one budget, and confirm the best on validation."""

    name = "race"
    title = "Try several methods"
    version = 2
    report_type = RaceReport

    methods: Annotated[list[dict[str, Json]], BeforeValidator(_with_options)] = Field(
        USUAL_ENTRANTS, validate_default=True
    )
    """Names, or entries such as `{name: METHOD, OPTION: VALUE}`. The earliest wins a tie."""

    @property
    def entrants(self) -> list[Method]:
        return list(map(_entrant, self.methods))

    def changes(self, baseline: Bundle) -> optional.Changes:
        each = [optional.changes_of(method, baseline) for method in self.entrants]
        paths = sorted({path for changes in each for path in changes.paths})
        return optional.Changes(paths, any(changes.needs_render_call for changes in each))

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        start = await lab.validate("baseline", baseline, note="Baseline")
        names, heats, candidates = [method.name for method in self.entrants], [], {}
        standings = Standings(baseline=start.mean, heats=[], winner=None, to_come=names)
        lab.report("race", standings.model_dump())
        async for heat, candidate in cast(RaceLab, lab).heats(self.entrants):
            heats.append(heat)
            candidates[heat.method] = candidate
            standings.heats, standings.to_come = heats, names[len(heats) :]
            if standings.leaders and not standings.to_come:
                standings.winner = standings.leaders[0]
            lab.report("race", standings.model_dump())
        cut = [
            f"{heat.method} {CUT_SHORT[heat.ending]}" for heat in heats if heat.ending in CUT_SHORT
        ]
        aside = f" ({', '.join(cut)})" if cut else ""
        lab.conclude(f"No method beat the baseline on validation{aside}")
        return candidates[standings.winner] if standings.winner else baseline

    def roles(self) -> set[str]:
        return {role for method in self.entrants for role in method.roles()}

    def runs_code(self) -> bool:
        return any(method.runs_code() for method in self.entrants)

    def input_files(self) -> list[str]:
        return [path for method in self.entrants for path in method.input_files()]

    def audit(self, baseline: Bundle, files: Mapping[str, bytes]) -> None:
        for method in self.entrants:
            try:
                method.audit(baseline, files)
            except AssayError as error:
                raise AssayError(f"{method.name}: {error.message}", error.code) from None

    def audit_cases(self, train: Sequence[Case], shown_answer: Callable[[str], str]) -> None:
        for method in self.entrants:
            if isinstance(method, optional.AuditsCases):
                method.audit_cases(train, shown_answer)

    def audit_task(self, task: Task) -> None:
        for method in self.entrants:
            method.audit_task(task)

    def fitted_to(self, task: Task, baseline: Bundle) -> Self:
        """Of the usual entrants, those that suit the task. One that was named must suit it."""
        suited = [
            m for m in self.entrants if not (m.writes and task.why_ignored(m.writes, baseline))
        ]
        if "methods" not in self.model_fields_set and len(suited) > 1:
            return self.model_validate({"methods": [method.name for method in suited]})
        for method in self.entrants:
            optional.check_fit(method, task, baseline)
        return self

    def controls(self, train: Sequence[Case]) -> Mapping[str, Control]:
        return {name: c for method in self.entrants for name, c in method.controls(train).items()}

    def work(self, train: Sequence[Case], validation: int) -> Work:
        works = [method.work(train, validation) for method in self.entrants]
        firsts = (
            w.added_bytes if w.first_added_bytes is None else w.first_added_bytes for w in works
        )
        return Work(
            # The baseline is validated once for all.
            trials=validation + sum(work.trials - validation for work in works),
            calls=[size for work in works for size in work.calls],
            added_bytes=max(work.added_bytes for work in works),
            first_added_bytes=min(firsts),
            least_candidates=len(works),
            practised=max(work.practised for work in works),
        )

    @classmethod
    def approval_problem(cls, metrics: Metrics, candidate_sha256: str) -> str | None:
        winner = Standings.model_validate(metrics["race"]).winner
        if winner not in METHODS:
            return f"its winner, {winner}, is not installed"
        return METHODS[str(winner)].approval_problem(metrics, candidate_sha256)

    @classmethod
    def notes(cls, metrics: Metrics) -> list[str]:
        report = RaceReport.model_validate(metrics)
        own = [note for each in report.entrants.values() for note in each.notes(metrics)]
        return [str(report.race), *own] if report.race else []

    @classmethod
    def details(cls, metrics: Metrics) -> list[str]:
        entrants = RaceReport.model_validate(metrics).entrants
        return [
            f"{name}: {line}" for name, each in entrants.items() for line in each.details(metrics)
        ]
