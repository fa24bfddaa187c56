"""A run's validations. Its heats share them, so that no bundle is paid for twice."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

from methods.core.bundle import Bundle
from methods.framework.lab import Validation


@dataclass
class Validations:
    baseline: Bundle
    started: dict[str, tuple[Bundle, asyncio.Task[Validation]]] = field(default_factory=dict)
    done: dict[str, Validation] = field(default_factory=dict)
    positions: "count[int]" = field(default_factory=count)

    def best(self, among: Iterable[str]) -> Bundle:
        """The earliest wins a tie, so give them in an order that concurrency does not change."""
        done = [self.done[sha] for sha in among if sha in self.done]
        return max(done, key=lambda each: each.mean).bundle if done else self.baseline

    def contenders(self) -> list[Bundle]:
        """Those that could end up in the confirmation, as things stand."""
        pending = [bundle for sha, (bundle, _) in self.started.items() if sha not in self.done]
        return [self.best(self.started), *pending]

    def forget_unfinished(self) -> None:
        self.started = {sha: each for sha, each in self.started.items() if sha in self.done}
