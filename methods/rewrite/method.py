"""`rewrite`: find the rewriter of follow-up questions that retrieves the best passages.

After Ye et al., "Enhancing Conversational Search: Large Language Model-Aided Informative Query
Rewriting" (InfoCQR, Findings of EMNLP 2023). The prompts and demonstrations are Assay's own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Self

from pydantic import Field, model_validator

from methods.core.bundle import Bundle
from methods.core.canonical import canonical
from methods.core.cases import Case, Split
from methods.core.errors import AssayError
from methods.core.framework.lab import Lab
from methods.core.framework.method import Method, Work
from methods.core.framework.optional import Changes, HasOwnTask, NamesChanges
from methods.core.framework.task import Task
from methods.core.wording import count
from methods.rewrite.profile import (
    DEMONSTRATIONS,
    NAMES,
    Name,
    built_in,
    read_profile,
    with_profile,
)
from methods.rewrite.replay import Recording
from methods.rewrite.rewriter import Rewriter
from methods.rewrite.settings import Settings
from methods.rewrite.task import Retrieval


class Rewrite(Method, Settings, HasOwnTask, NamesChanges, frozen=True):
    """Compare ways of rewriting a conversation's questions, by what they retrieve."""

    title = "Rewrite search queries"
    name = "rewrite"
    writes = None

    profiles: list[Name] | None = Field(None, min_length=1)
    """The profiles to try. If left out, all that can be run: `edit` needs `initial`, and a replay
    has only its own."""
    rewrite_train: bool = False
    """Have the best profile rewrite the training turns too, for `assay rewrites` to export."""

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if not self.corpus and not self.replay:
            raise ValueError("give corpus and qrels, or a replay to post-process")
        for name in self.profiles or ():
            if problem := self.problem_with(self.profile(name)):
                raise ValueError(problem)
        return self

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        if self.replay:
            recording = Recording(self.replay, self.rule, lab.files)
            await self._report_replay(lab, recording)
            if not self.corpus:
                return baseline
        scores = []
        for bundle in [baseline, *self.contenders(baseline)]:
            name, is_baseline = read_profile(bundle).profile, bundle is baseline
            lab.progress(f"Trying {name}")
            validation = await lab.validate(
                "baseline" if is_baseline else name,
                bundle,
                parent=None if is_baseline else baseline,
                note=f"Baseline: {name}" if is_baseline else name,
                whole=True,  # Its table is a result in itself.
            )
            scores.append({"profile": name, "sha256": bundle.sha256, self.measure: validation.mean})
            lab.report("profiles", list(scores))
        if self.rewrite_train:
            lab.progress("Rewriting the training turns")
            await lab.practise("train", lab.best, lab.train)
        return lab.best

    def contenders(self, baseline: Bundle) -> list[Bundle]:
        """The cheapest first: it wins a tie, and is tried before the budget can run out."""
        own = read_profile(baseline)
        # A baseline's own fallback rule stays, unless the protocol names one.
        rule = {"fallback": self.fallback or own.fallback}
        profiles = (self.profile(name).model_copy(update=rule) for name in self._names())
        return [with_profile(baseline, profile) for profile in profiles if profile != own]

    def _names(self) -> list[Name]:
        wanted = self.profiles or NAMES
        return [n for n in NAMES if n in wanted and not self.problem_with(self.profile(n))]

    async def _report_replay(self, lab: Lab, recording: Recording) -> None:
        lab.report("postprocess", recording.statuses())
        report = {
            "sha256": recording.sha256,
            "records": len(recording.turns),
            "duplicates": recording.duplicates,
            "recorded_usage": recording.usage(),
        }
        if (
            not self.corpus
        ):  # With one, the file holds held-out turns, and the trials have the rest.
            turns = [
                {
                    "id": turn.id,
                    "question": turn.question,
                    "history": turn.history,
                    "rewritten": asdict(recording.rewrites[key]),
                }
                for key, turn in recording.turns.items()
            ]
            report["turns_sha256"] = await lab.store(canonical(turns).encode())
            fell_back = sum(r.fell_back for r in recording.rewrites.values())
            lab.conclude(
                f"Post-processed {count(len(turns), 'recorded turn')}, of which {fell_back:,} fell "
                "back. With no corpus, nothing was scored."
            )
        lab.report("replay", report)

    def changes(self, baseline: Bundle) -> Changes:
        return Changes([f"{baseline.folder}/"], needs_render_call=True)

    def splits(self) -> tuple[Split, ...]:
        if not self.corpus:
            return ()
        return (
            ("train", "validation", "heldout") if self.rewrite_train else ("validation", "heldout")
        )

    def default_task(self) -> Task | None:
        if not self.corpus:
            return None
        return Retrieval.model_validate(self.model_dump(include=set(Settings.model_fields)))

    def audit_task(self, task: Task) -> None:
        if self.corpus and not isinstance(task, Retrieval):
            raise AssayError(f"rewrite cannot run on {task.name} tasks: they search no corpus.")

    def input_files(self) -> list[str]:
        return [self.replay.file] if self.replay and not self.corpus else []

    def audit(self, baseline: Bundle, files: Mapping[str, bytes]) -> None:
        if self.replay and not self.corpus:
            Recording(self.replay, self.rule, files)
            return
        if not (contenders := self.contenders(baseline)):
            raise AssayError("options.profiles names no profile but the baseline's own.")
        for bundle in contenders:
            Rewriter(bundle)

    def work(self, train: Sequence[Case], validation: int) -> Work:
        others = [n for n in self._names() if n != (self.baseline_profile or "original")]
        return Work(trials=validation * (1 + len(others)) + len(train) * self.rewrite_train)

    @classmethod
    def prompts(cls) -> Mapping[str, str]:
        return {**super().prompts(), "demonstrations": built_in(DEMONSTRATIONS)}
