"""Whether the instructions reached the model, over a run's held-out trials."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from methods.core.wording import count
from methods.framework.task import HeldOut


@dataclass(frozen=True)
class Reach:
    side: str
    name: str
    trials: int
    whole: int
    in_part: int

    def __str__(self) -> str:
        said = f"The {self.side}'s {self.name}"
        if not self.whole + self.in_part:
            return f"{said} never reached the model."
        said += f" reached the model whole in {self.whole:,} of {count(self.trials, 'trial')}"
        return f"{said}, and in part in {self.in_part:,}." if self.in_part else f"{said}."


def reaches(trials: HeldOut) -> Iterator[Reach]:
    shares: dict[tuple[str, str], list[float]] = defaultdict(list)
    for side, details in trials:
        for name, (found, lines) in details.get("reached", {}).items():
            shares[side, name].append(found / lines)
    for (side, name), each in sorted(shares.items()):
        yield Reach(side, name, len(each), each.count(1), sum(0 < share < 1 for share in each))
