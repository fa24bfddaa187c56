"""One trial: rewrite a turn's question, search the corpus with it, and measure the ranking."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean
from typing import TYPE_CHECKING, cast

from methods.core.bundle import Bundle
from methods.core.canonical import Json, digest
from methods.core.cases import Case
from methods.core.chat import Message, Reply, Request, text_of
from methods.core.framework.harness import Outcome, Trial, TrialSize, flaw_score
from methods.core.roles import EMBEDDER
from methods.core.steps import RetrievalSteps, Steps, record_value
from methods.core.wording import shorten
from methods.rewrite.corpus import Corpus, measure
from methods.rewrite.fallback import Rewritten
from methods.rewrite.rewriter import Rewriter
from methods.rewrite.settings import Dense, Settings

if TYPE_CHECKING:
    from methods.rewrite.retrievers import Retriever

ROLES = {"rewrite": "target", "edit": "target", "initial": "initial"}
SHOWN_PASSAGES = 5
SHOWN_CHARACTERS = 300
REPLY_BYTES = 160


class Unusable(Exception):
    """A reply that was cut off, refused or filtered. It scores 0, as it does in every task."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class RetrievalHarness:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._opened: asyncio.Task[tuple[Corpus, Retriever]] | None = None
        self._references: dict[str, asyncio.Task[Json]] = {}

    async def load(self, steps: Steps, key: str, bundle: Bundle, cases: Sequence[Case]) -> Trial:
        rewriter = Rewriter(bundle)
        corpus, retriever = await self._open(steps)
        references = await self._reference(steps, cases)
        settings = self._settings

        async def trial(steps: Steps, key: str, case: Case) -> Outcome:
            details = {
                "profile": rewriter.settings.profile,
                "question": case.input,
                "history": case.private["history"],
                "human": references.get(case.id),
            }
            try:
                rewritten = await self._rewrite(steps, key, rewriter, case)
            except Unusable as unusable:
                return self._failed(unusable.reply, details)
            [ranking] = await retriever.search(steps, key, [rewritten.query], settings.depth)
            request = {"query": rewritten.query, "corpus": corpus.sha256}
            scored = self._score(corpus, ranking, case)
            found = await record_value(steps, f"{key}/retrieval", request, scored, kind="retrieval")
            return Outcome(
                score=found["measures"][settings.measure],
                answer=rewritten.reply or rewritten.query,
                extracted=rewritten.query,
                feedback=self._feedback(rewritten, found["rank"]),
                details={**details, **found, "rewritten": asdict(rewritten)},
            )

        return trial

    def size(self, bundle: Bundle, cases: Sequence[Case]) -> list[TrialSize]:
        rewriter, later = Rewriter(bundle), [case for case in cases if not case.private["first"]]
        sizes = []
        for part in rewriter.parts if later and not self._settings.replay else ():
            sent = (rewriter.messages(part, c.input, c.private["history"], c.input) for c in later)
            mean = fmean(
                sum(len(text_of(m["content"]).encode()) + 16 for m in each) for each in sent
            )
            sizes.append(TrialSize(ROLES[part], len(later) / len(cases), mean, REPLY_BYTES))
        if isinstance(self._settings.retriever, Dense):
            sizes.append(TrialSize(EMBEDDER, 1, REPLY_BYTES, 0))
        return sizes

    async def _rewrite(self, steps: Steps, key: str, rewriter: Rewriter, case: Case) -> Rewritten:
        question, history = case.input, case.private["history"]
        if self._settings.replay and rewriter.parts:
            return Rewritten.from_json(case.private["recorded"])
        if case.private["first"]:
            return Rewritten(question, "first_turn_unchanged")

        async def follow_up(steps: Steps) -> Rewritten:
            async def ask(part: str, messages: list[Message]) -> str:
                reply = await steps.ask(f"{key}/{part}", ROLES[part], Request(messages))
                if reply.flaw not in (None, "empty"):  # The fallback rules cover an empty one.
                    raise Unusable(reply)
                return reply.text

            given = case.variables.get("initial", "")
            return await rewriter.follow_up(question, history, ask, given)

        if len(rewriter.parts) < 2:
            return await follow_up(steps)
        # A first call is wasted unless the edit can be paid for too. Its draft is the first
        # reply, which `together` allows for, or else the question.
        calls = [
            (f"{key}/{p}", ROLES[p], Request(rewriter.messages(p, question, history, question)))
            for p in rewriter.parts
        ]
        async with cast(RetrievalSteps, steps).together(calls) as held:
            return await follow_up(held)

    async def _open(self, steps: Steps) -> "tuple[Corpus, Retriever]":
        # Imported here, so that listing the methods does not load NumPy.
        from methods.rewrite.retrievers import open_retriever

        async def first_time() -> "tuple[Corpus, Retriever]":
            name = self._settings.corpus or ""
            corpus = await asyncio.to_thread(Corpus, name, steps.files[name])
            return corpus, await open_retriever(steps, corpus, self._settings.retriever)

        self._opened = self._opened or asyncio.create_task(first_time())
        return await self._opened

    async def _reference(self, steps: Steps, cases: Sequence[Case]) -> Json:
        """How the human rewrites do, by case id. They are searched once for all profiles."""
        if not (rewritten := [case for case in cases if "human" in case.private]):
            return {}
        ids = digest([case.id for case in rewritten])
        key = f"reference/{ids[:16]}"

        async def search() -> Json:
            corpus, retriever = await self._open(steps)
            queries = [case.private["human"] for case in rewritten]
            rankings = await retriever.search(steps, key, queries, self._settings.depth)
            return {
                case.id: {"query": query, **self._score(corpus, ranking, case, shown=0)}
                for case, query, ranking in zip(rewritten, queries, rankings, strict=True)
            }

        async def recorded() -> Json:
            return await steps.record(key, ids, search, kind="retrieval")

        if key not in self._references:
            self._references[key] = asyncio.create_task(recorded())
        return await self._references[key]

    def _score(
        self, corpus: Corpus, ranking: Sequence[int], case: Case, shown: int = SHOWN_PASSAGES
    ) -> Json:
        relevant, ids = case.private["relevant"], [corpus.ids[position] for position in ranking]
        return {
            "measures": measure(self._settings.measures, ids, relevant),
            "rank": next((rank for rank, id in enumerate(ids, 1) if id in relevant), None),
            "passages": [
                {
                    "id": id,
                    "text": shorten(corpus.text(position), SHOWN_CHARACTERS),
                    "relevant": id in relevant,
                }
                for id, position in zip(ids[:shown], ranking, strict=False)
            ],
        }

    def _failed(self, reply: Reply, details: Json) -> Outcome:
        score = flaw_score(reply)
        return Outcome(
            score=0.0,
            answer=reply.text,
            feedback=score.feedback if score else "",
            flaw=reply.flaw or "",
            details={**details, "measures": dict.fromkeys(self._settings.measures, 0.0)},
        )

    def _feedback(self, rewritten: Rewritten, rank: int | None) -> str:
        # No passage is quoted: an optimiser would copy answers into the rewriter's prompt.
        found = (
            f"the first relevant passage at rank {rank}"
            if rank
            else f"no relevant passage in the top {self._settings.depth}"
        )
        before = f"The reply was set aside ({rewritten.status}). " if rewritten.fell_back else ""
        return f"{before}Searching for {shorten(rewritten.query, 300)!r} found {found}."
