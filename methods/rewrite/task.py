"""The `retrieval` task: a case is a turn, a bundle is a profile, and the score is a ranking's."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import PrivateAttr, model_validator

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.errors import AssayError
from methods.core.framework.harness import Harness, TrialSize
from methods.core.framework.optional import HasSetup
from methods.core.framework.task import Material, Task
from methods.core.roles import EMBEDDER
from methods.core.scoring.base import Scorer
from methods.rewrite import rewriter
from methods.rewrite.conversations import read_turns
from methods.rewrite.harness import RetrievalHarness
from methods.rewrite.judgements import Judgements
from methods.rewrite.profile import NO_PROMPTS, read_profile, starter
from methods.rewrite.settings import Dense, Settings


class Retrieval(Task, Settings, HasSetup, frozen=True):
    """Rewrite a conversation's question, and search a corpus with it."""

    name: str = "retrieval"
    _judgements: list[Judgements] = PrivateAttr(default_factory=list)
    """Kept, so that a large corpus is checked once for all the data files."""

    scores_replies = False
    takes_files = True

    @model_validator(mode="after")
    def _has_a_corpus(self) -> Self:
        if not self.corpus:
            raise ValueError("corpus and qrels are required")
        return self

    def roles(self) -> set[str]:
        needed = {
            "target": not self.replay,
            "initial": self.initial == "model",
            EMBEDDER: isinstance(self.retriever, Dense),
        }
        return {role for role, is_needed in needed.items() if is_needed}

    def input_files(self) -> list[str]:
        names = (self.corpus, self.qrels, self.replay.file if self.replay else None)
        return [name for name in names if name]

    def default_baseline(self) -> Bundle:
        return starter(self.profile(self.baseline_profile or "original"))

    def read_cases(self, name: str, data: bytes, files: Mapping[str, bytes]) -> list[Case]:
        turns = read_turns(name, data)
        if not self._judgements:
            self._judgements.append(Judgements(self, files))
        return self._judgements[0].cases(name, turns)

    def audit(self, bundle: Bundle, cases: Sequence[Case], scorer: Scorer) -> None:
        if scorer.name != "exact":  # What a protocol has when it names none.
            raise AssayError("Retrieval is scored by `task.measure`, so leave out `scorer`.")
        profile = rewriter.Rewriter(bundle).settings
        if problem := self.problem_with(profile):
            raise AssayError(f"The profile is refused: {problem}.")
        if cases and self.baseline_profile not in (None, profile.profile):
            raise AssayError(f"The baseline is {profile.profile}, so leave out baseline_profile.")

    def why_ignored(self, material: Material, baseline: Bundle) -> str | None:
        profile = read_profile(baseline)
        if material == "prompt text" and (profile.recorded or profile.profile == "original"):
            return "this baseline sends no prompt, as `baseline_profile: zero_shot` would"
        return super().why_ignored(material, baseline)

    def setup(self, files: Mapping[str, bytes]) -> list[TrialSize]:
        """Embedding the corpus, as if no earlier run had."""
        if not isinstance(self.retriever, Dense):
            return []
        data = files[self.corpus or ""]
        passages = len(data.strip().splitlines())
        calls = math.ceil(passages / self.retriever.batch)
        size = min(len(data), passages * self.retriever.max_characters)
        return [TrialSize(EMBEDDER, calls, size / calls, 0)]

    def harness(self, scorer: Scorer) -> Harness:
        return RetrievalHarness(self)

    def snippet(self, prompts: Sequence[str], uses_side_folder: bool) -> str:
        return "" if tuple(prompts) == NO_PROMPTS.prompts else rewriter.snippet(prompts)
