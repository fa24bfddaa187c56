"""`mce`: Meta Context Engineering (arXiv 2601.21557), which evolves how context is learned."""

import math
import random
from collections.abc import Mapping, Sequence
from functools import partial

from methods.core.bundle import Bundle
from methods.core.canonical import derive_seed
from methods.core.cases import Case, mean_bytes
from methods.core.errors import AssayError
from methods.core.framework.harness import TrialSize
from methods.core.framework.lab import Lab, Validation
from methods.core.framework.method import Work
from methods.core.framework.optional import CallsApplication, HoldsConversations
from methods.core.framework.task import Task
from methods.core.records import decode
from methods.core.rendering.generated.calls import LIKELY_CONTEXT_BYTES
from methods.core.rendering.generated.interfaces import artifact_of, read_pipeline
from methods.core.rendering.prompt import Prompt
from methods.core.roles import EMBEDDER
from methods.mce.agents import SKILL, Agents, Files, IterationFailed, case_record, json_lines
from methods.mce.history import File, History, Iteration, MceReport
from methods.mce.options import MceOptions

LIKELY_TURNS = 8


class Mce(MceOptions, frozen=True):
    """Have agents write context files, and the code that picks from them for each input."""

    title = "Build context files"
    report_type = MceReport

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        history = History(lab)
        agents = Agents(self, lab, history, self.briefing(lab, baseline))
        await self.score(lab, history.begin(), baseline, parent=None)
        for _ in range(self.iterations):
            iteration, parent = history.begin(), lab.best
            try:
                skill = await self.skill_for(iteration, agents)
                bundle = parent
                for number, cases in enumerate(self.batches(lab, iteration), 1):
                    lab.progress(f"Iteration {iteration.iteration}: learning from batch {number}")
                    outcomes = await lab.practise(f"{iteration.key}/batch/{number}", bundle, cases)
                    iteration.train_scores += [outcome.score or 0 for outcome in outcomes]
                    results = list(zip(cases, outcomes, strict=True))
                    bundle = await agents.learn(iteration, number, skill, bundle, results)
                    key = f"{iteration.key}/batch/{number}"
                    note = f"Iteration {iteration.iteration}, after batch {number}"
                    on_score = partial(self.cut_short, history, iteration)
                    await lab.offer(key, bundle, parent=parent, note=note, on_score=on_score)
                await self.score(lab, iteration, bundle, parent)
            except IterationFailed as failure:
                iteration.failure = str(failure)
            finally:
                history.report()
        return lab.best

    async def skill_for(self, iteration: Iteration, agents: Agents) -> Files:
        if self.no_skill:
            return {}
        agents.lab.progress(f"Iteration {iteration.iteration}: writing a skill")
        fixed = {SKILL: agents.lab.files[self.skill]} if self.skill else None
        skill = fixed or await agents.write_skill(iteration)
        iteration.skill = skill[SKILL].decode(errors="replace")
        return skill

    def batches(self, lab: Lab, iteration: Iteration) -> list[list[Case]]:
        rng = random.Random(derive_seed(lab.seed, iteration.key))
        cases = rng.sample(list(lab.train), len(lab.train))
        return [cases[n : n + self.batch_size] for n in range(0, len(cases), self.batch_size)]

    async def score(
        self, lab: Lab, iteration: Iteration, bundle: Bundle, parent: Bundle | None
    ) -> None:
        note = f"Iteration {iteration.iteration}" if parent else "Baseline"
        lab.progress(f"{note}: scoring on the validation cases")
        scored = await lab.validate(f"{iteration.key}/validation", bundle, parent=parent, note=note)
        await self.note_score(lab, iteration, scored)

    async def cut_short(self, history: History, iteration: Iteration, scored: Validation) -> None:
        if iteration.validation is None:
            iteration.in_part = True
            await self.note_score(history.lab, iteration, scored)
            history.report()

    async def note_score(self, lab: Lab, iteration: Iteration, scored: Validation) -> None:
        iteration.validation, iteration.bundle = scored.mean, scored.bundle.sha256
        iteration.files = [
            File(path=path, bytes=len(data), sha256=await lab.store(data))
            for path, data in sorted(artifact_of(scored.bundle).items())
        ]

    def briefing(self, lab: Lab, baseline: Bundle) -> Files:
        stages = read_pipeline([each.signature for each in self.interfaces])
        listed = [
            f"- `{stage.path}` must define `{stage}`. {declared.description}"
            for stage, declared in zip(stages, self.interfaces, strict=True)
        ]
        placed = Prompt(baseline).places_learned
        task = self.prompt(
            "task",
            question=lab.question,
            prompt="\n\n".join(map(baseline.text, baseline.prompts)),
            placement="fills {{learned_context}}" if placed else "ends the system message",
            pipeline="\n".join(["", self.prompt("pipeline"), "", *listed]) if listed else "",
        )
        train = json_lines(map(case_record, lab.train))
        return {"task.md": task.encode(errors="replace"), "data/train.jsonl": train}

    def roles(self) -> set[str]:
        meta = set() if self.skill or self.no_skill else {"meta"}
        return {"base"} | meta | ({EMBEDDER} if self.embeddings else set())

    def runs_code(self) -> bool:
        return True

    def input_files(self) -> list[str]:
        return [self.skill] if self.skill else []

    def audit(self, baseline: Bundle, files: Mapping[str, bytes]) -> None:
        if self.skill and self.no_skill:
            raise AssayError("options: give either skill or no_skill, not both.")
        if self.skill and not decode(self.skill, files.get(self.skill, b"")).strip():
            raise AssayError(f"options.skill: {self.skill} must be a text file that is not empty.")
        read_pipeline([each.signature for each in self.interfaces])

    def audit_task(self, task: Task) -> None:
        if self.interfaces and isinstance(task, CallsApplication | HoldsConversations):
            raise AssayError(
                "options.interfaces makes a pipeline of calls, which needs `task: prompt`."
            )

    def work(self, train: Sequence[Case], validation: int) -> Work:
        batches = self.iterations * math.ceil(len(train) / self.batch_size)
        case = mean_bytes(train)
        turns, prompt = min(self.turns, LIKELY_TURNS), 8000 + min(20_000, case * self.batch_size)
        calls = [TrialSize("base", batches * turns, prompt, 1000)]
        if "meta" in self.roles():
            calls.append(TrialSize("meta", self.iterations * turns, prompt, 1000))
        trials = validation + self.iterations * (len(train) + validation)
        if earlier_stages := max(0, len(self.interfaces) - 1):
            sent = case + LIKELY_CONTEXT_BYTES
            calls.append(TrialSize("target", trials * earlier_stages, sent, 200))
        return Work(
            trials,
            calls,
            added_bytes=LIKELY_CONTEXT_BYTES,
            practised=self.iterations * len(train),
            practised_at_once=self.batch_size,
        )
