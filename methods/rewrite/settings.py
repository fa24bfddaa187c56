"""The settings that the `rewrite` method and the `retrieval` task share."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from methods.core.settings import InputFile
from methods.rewrite.conversations import HUMAN_FIELDS
from methods.rewrite.corpus import USUAL, cutoff, measure_name
from methods.rewrite.fallback import Rule
from methods.rewrite.profile import Name, Profile
from methods.rewrite.replay import Replay


class Section(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    pass


class Lexical(Section, frozen=True):
    name: Literal["bm25"] = "bm25"
    k1: float = Field(0.82, ge=0, le=100)
    """How much a repeated word counts."""
    b: float = Field(0.68, ge=0, le=1)
    """How much a long passage is marked down."""


class Dense(Section, frozen=True):
    name: Literal["embeddings"]
    query_prefix: str = ""
    """Put before each query, for models that were trained with one."""
    passage_prefix: str = ""
    """Put before each passage."""
    max_characters: int = Field(2000, ge=1)
    """Each text is cut to this length, so that it fits the model."""
    batch: int = Field(64, ge=1, le=2048)
    """Passages in one call."""


def _named(value: object) -> object:
    if isinstance(value, dict):
        return {"name": "bm25", **value}
    return {"name": value} if isinstance(value, str) else value


class Column(Section, frozen=True):
    column: str

    @model_validator(mode="after")
    def _is_no_answer(self) -> Self:
        if self.column in HUMAN_FIELDS:
            raise ValueError(f"{self.column} is a person's work, which no rewriter may see")
        return self


class Settings(Section, frozen=True):
    corpus: InputFile | None = None
    """The passages, in BEIR's JSONL: `_id`, `text` and perhaps `title`."""
    qrels: InputFile | None = None
    """Which passages answer which turn, in TREC's or BEIR's format."""
    retriever: Annotated[Lexical | Dense, Field(discriminator="name"), BeforeValidator(_named)] = (
        Lexical()
    )
    """`bm25`, or `embeddings` from the model in the role `embedder`."""
    measure: Annotated[str, AfterValidator(measure_name)] = "mrr"
    """A case's score: `mrr`, `map`, `ndcg`, or one with a cut-off such as `recall@10`."""
    depth: int = Field(100, ge=1, le=1000)
    """How many passages are retrieved for a query."""
    baseline_profile: Name | None = None
    """The built-in profile to beat, when the protocol names no baseline. `original` if left out."""
    fallback: Rule | None = None
    """`published`, or `lenient`, which trims the reply first and accepts keyword queries. If left
    out, a replay is `published` and a live run is `lenient`."""
    initial: Column | Literal["model"] | None = None
    """Where `edit` gets its initial rewrite: `{column: NAME}`, or `model` (role `initial`)."""
    replay: Replay | None = None
    """Recorded rewrites that stand in for the model."""
    reference: bool = True
    """Also score the human rewrites, where the data has them."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.corpus) != bool(self.qrels):
            raise ValueError("give both corpus and qrels")
        if cutoff(self.measure) > self.depth:
            raise ValueError(f"{self.measure} needs a depth of at least {cutoff(self.measure)}")
        if self.replay and self.initial:
            raise ValueError("a replay holds its own initial rewrites, so leave out `initial`")
        return self

    @property
    def rule(self) -> Rule:
        return self.fallback or ("published" if self.replay else "lenient")

    @property
    def measures(self) -> list[str]:
        """The case's score first."""
        return [n for n in dict.fromkeys([self.measure, *USUAL]) if cutoff(n) <= self.depth]

    def profile(self, name: Name) -> Profile:
        source: Literal["given", "model"] = "model" if self.initial == "model" else "given"
        return Profile(
            profile=name,
            fallback=self.rule,
            initial=source if name == "edit" else None,
            recorded=True if self.replay else None,
        )

    def problem_with(self, profile: Profile) -> str | None:
        """Why this profile cannot be run under these settings."""
        name = profile.profile
        if not self.replay and profile.recorded:
            return "this profile comes from a replay, and there is none"
        if self.replay and not profile.recorded:
            return "recorded rewrites say nothing of your prompts, so a replay takes no `baseline`"
        if self.replay and name not in ("original", self.replay.profile):
            return f"the replay holds {self.replay.profile}, so {name} cannot be run"
        if name == "edit" and not self.replay:
            if not self.initial:
                return "edit needs `initial`: {column: NAME}, or model"
            if (profile.initial == "model") != (self.initial == "model"):
                return "`initial` names another source than the edit profile's manifest"
        return None
