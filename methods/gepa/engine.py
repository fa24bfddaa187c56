"""The package's engine, and the adapter that is all it knows of the world."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar

from gepa import api
from gepa.core.adapter import EvaluationBatch
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionProposal
from gepa.strategies.proposal_sampling import IndependentSampling
from gepa.strategies.proposal_selection import BestImprovement

from methods.gepa.search import Search, Texts

Result = TypeVar("Result")
Ticket = Mapping[str, int]
"""All that the engine is given of an iteration's trials: the number by which to ask for them."""
Batch = EvaluationBatch[Ticket, None]
Job = tuple[Texts, Mapping[str, Sequence[Ticket]], list[str]]


class Abandoned(BaseException):
    """Unwinds the engine. It is no Exception, because gepa catches those and carries on."""


class Bridge:
    """The engine never sees a failure of the Lab, so it can neither swallow nor change one."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs: asyncio.Queue[Callable[[], Awaitable[Any]] | None] = asyncio.Queue()
        self._results: SimpleQueue[Any] = SimpleQueue()

    async def run(self, engine: Callable[[], object]) -> None:
        """Do the engine's jobs until it ends or one fails. Its thread is gone afterwards."""
        # A thread of its own: engines waiting in the loop's pool could starve the Lab of threads.
        with ThreadPoolExecutor(1, thread_name_prefix="gepa") as thread:
            ending = thread.submit(engine)
            ending.add_done_callback(lambda _: self._send(None))
            try:
                while job := await self._jobs.get():
                    self._results.put(await job())
            finally:
                self._results.put(Abandoned)
        ending.result()

    def call(self, job: Callable[[], Awaitable[Result]]) -> Result:
        """From the engine's thread: have the job done on the loop, and wait for its result."""
        self._send(job)
        result: Result = self._results.get()
        if result is Abandoned:
            self._results.put(Abandoned)  # For a call that is made while unwinding.
            raise Abandoned
        return result

    def _send(self, job: Callable[[], Awaitable[Any]] | None) -> None:
        self._loop.call_soon_threadsafe(self._jobs.put_nowait, job)


async def optimize(search: Search) -> None:
    bridge, options, start = Bridge(), search.options, search.start
    adapter: Any = Adapter(bridge, search)
    # The package expects one type of case in both sets.
    train: list[Any] = list(search.lab.train)
    groups: list[Any] = list(start.scores)
    await bridge.run(
        lambda: api.optimize(
            seed_candidate={path: start.bundle.text(path) for path in start.bundle.changeable},
            trainset=train,
            valset=groups,
            adapter=adapter,
            candidate_selection_strategy=options.parents,
            batch_sampler=search.batches,
            sampling_strategy=adapter,
            reflection_strategy=adapter,
            selection_strategy=BestImprovement(),
            # Asked once before each round. Its own call limit overshoots; the meter does not.
            stop_callbacks=lambda gepa_state: not bridge.call(search.goes_on),
            # Its cache knows a case by position alone, and so mixes up training and validation.
            cache_evaluation=False,
            # Its merge draws random numbers in the order of a set of strings, which no replay has.
            use_merge=False,
            track_best_outputs=False,
            logger=Silence(),
            seed=search.lab.seed,
        )
    )


class Silence:
    def log(self, message: str) -> None:
        pass


@dataclass
class Adapter:
    """Runs in the engine's thread, where errors get swallowed, so it only passes things on."""

    bridge: Bridge
    search: Search

    propose_new_texts = None  # Or the engine would ask for one rewrite at a time.

    def sample_tasks(self, *arguments: Any) -> list[Any]:
        """Each has a batch of its own, by which the search knows it."""
        drawn: list[Any] = IndependentSampling(self.search.room).sample_tasks(*arguments)
        tasks = list({tuple(task.minibatch_ids): task for task in drawn}.values())
        self.bridge.call(lambda: self.search.begin_round([task.minibatch for task in tasks]))
        return tasks

    def evaluate(self, batch: list[Any], candidate: Texts, capture_traces: bool = False) -> Batch:
        """For the opaque ids of validation groups."""
        scores = self.bridge.call(lambda: self.search.validate(candidate))
        return Batch([None] * len(batch), [scores[group] for group in batch])

    def batch_evaluate(self, items: list[tuple[Texts, list[Any]]]) -> list[Batch]:
        if isinstance(items[0][1][0], str):
            return [self.evaluate(batch, candidate) for candidate, batch in items]
        return [
            Batch([None] * len(scores), scores, [{"iteration": number}] if number else [])
            for number, scores in self.bridge.call(lambda: self.search.practise(items))
        ]

    def make_reflective_dataset(
        self, candidate: Texts, eval_batch: Batch, components_to_update: list[str]
    ) -> Mapping[str, Sequence[Ticket]]:
        return dict.fromkeys(components_to_update, eval_batch.trajectories or ())

    def reflect_many(self, jobs: list[Job]) -> list[tuple[ReflectionProposal, "Adapter"]]:
        """Given no text, the engine evaluates nothing for that job."""
        paths = {tickets[path][0]["iteration"]: path for _, tickets, (path,) in jobs}
        rewrites = self.bridge.call(lambda: self.search.propose(paths))
        return [(ReflectionProposal(texts), self) for texts in rewrites]
