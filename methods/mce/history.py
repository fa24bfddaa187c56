"""What each iteration did. The meta agent and the run's page both read it."""

import json
from dataclasses import dataclass, field
from statistics import fmean

from methods.core.canonical import Json
from methods.core.wording import shorten
from methods.framework.lab import Lab

SHOWN_SKILL_CHARACTERS = 100_000


@dataclass
class Iteration:
    number: int
    skill: str = ""
    train_scores: list[float] = field(default_factory=list)
    """Each from before the learner saw that case's batch."""
    validation: float | None = None
    failure: str = ""
    bundle: str = ""
    files: list[Json] = field(default_factory=list)
    agents: list[Json] = field(default_factory=list)

    @property
    def key(self) -> str:
        return f"iteration/{self.number}"

    @property
    def summary(self) -> dict[str, Json]:
        """Aggregates only, since an agent reads this."""
        return {
            "iteration": self.number,
            "train": round(fmean(self.train_scores), 4) if self.train_scores else None,
            "validation": None if self.validation is None else round(self.validation, 4),
            "failure": self.failure,
        }


@dataclass
class History:
    lab: Lab
    iterations: list[Iteration] = field(default_factory=list)

    def begin(self) -> Iteration:
        self.iterations.append(Iteration(len(self.iterations)))
        self.report()
        return self.iterations[-1]

    def as_files(self) -> dict[str, bytes]:
        """The iterations before the present one."""
        earlier = self.iterations[:-1]
        summary = json.dumps([each.summary for each in earlier], indent=2)
        skills = {f"history/iteration-{i.number}/SKILL.md": i.skill for i in earlier if i.skill}
        return {p: text.encode() for p, text in {"history/summary.json": summary, **skills}.items()}

    def report(self) -> None:
        scored = [each for each in self.iterations if each.validation is not None]
        best = max(scored, key=lambda each: each.validation or 0, default=None)
        shown = [
            each.summary
            | {
                "best": each is best,
                "skill": shorten(each.skill, SHOWN_SKILL_CHARACTERS),
                "bundle": each.bundle,
                "files": list(each.files),
                "agents": [dict(agent) for agent in each.agents],
            }
            for each in self.iterations
        ]
        self.lab.report("iterations", shown)
