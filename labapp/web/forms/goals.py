"""What a person may want of a run. A goal chooses which fields lead, and the defaults."""

from dataclasses import dataclass

from labapp.catalog.models import listed_models
from labapp.web.forms.documents import Document, at
from methods.core.canonical import Json
from methods.core.cases import SPLITS
from methods.core.registry import CONVERSATION_TASK, MEASURING_METHOD, USUAL_METHOD, WRITTEN_METHOD
from methods.core.roles import OPTIMIZER, USER

USUAL_DOLLARS, USUAL_CALLS = 5, 5000
SHARES_TO_SEARCH = {"train": 0.4, "validation": 0.2, "heldout": 0.4}


@dataclass(frozen=True)
class Goal:
    title: str
    does: str
    question: str
    asks: tuple[str, ...] = ()
    """The fields that it brings out of their folds."""
    method: str = ""
    """Empty if the person may choose one."""
    converses: bool = False

    def fills_in(self, said: Document, chosen: str, model: str) -> Document:
        """For a protocol that says only `said`, with the chosen method if any."""
        files, others = at(said, ("baseline", "files")), at(said, ("candidate", "model"))
        others = list(map(str, others)) if isinstance(others, list) else []
        question = self.question.format(
            prompt=files[0] if files and isinstance(files, list) else "this prompt",
            model=model,
            other=" or ".join(others) or "another model",
        )
        usual: Document = {"question": question}
        if helper := at(said, ("models", OPTIMIZER)) or model:
            is_played = self.converses and "task" in said
            usual["models"] = dict.fromkeys([OPTIMIZER, *([USER] if is_played else [])], helper)
        implied = WRITTEN_METHOD if said.get("candidate") else ""
        method = chosen or (implied or MEASURING_METHOD if self.converses else "")
        if method != implied:
            usual["method"] = method or USUAL_METHOD
        shares = at(said, ("data", "split"))
        if at(said, ("data", "file")) and not any(at(shares, (split,)) for split in SPLITS):
            searches = method not in (WRITTEN_METHOD, MEASURING_METHOD) or len(others) > 1
            usual["data"] = {"split": dict(SHARES_TO_SEARCH) if searches else {"heldout": 1}}
        if at(said, ("budget", "usd")) is None and at(said, ("budget", "calls")) is None:
            roles = said["models"] if isinstance(said.get("models"), dict) else {}
            usual["budget"] = _budget([model, *others, *roles.values()])
        return usual


def _budget(names: list[Json]) -> Document:
    models = listed_models().filter(name__in=[name for name in names if isinstance(name, str)])
    is_priced = all(model.spec().priced for model in models)
    return {"usd": USUAL_DOLLARS} if is_priced else {"calls": USUAL_CALLS}


GOALS = {
    "improve": Goal(
        "Improve a prompt",
        "Assay learns from the model's mistakes. Best with 100 cases or more.",
        "Can {prompt} do better?",
    ),
    "edit": Goal(
        "Test my edit",
        "Is your new version really better?",
        "Does the edit of {prompt} help?",
        ("draft",),
        WRITTEN_METHOD,
    ),
    "model": Goal(
        "Try a cheaper model",
        "Does it save money, and lose at most 5 points?",
        "Is {other} as good as {model} for {prompt}?",
        ("other_models",),
        WRITTEN_METHOD,
    ),
    "score": Goal(
        "Measure", "How good is the prompt today?", "How good is {prompt}?", (), MEASURING_METHOD
    ),
    "agent": Goal(
        "Test an agent",
        "A model plays the user in whole conversations. Each case has a scenario and checks.",
        "How does the agent do with {prompt}?",
        ("tools", "tools_text", "draft"),
        converses=True,
    ),
}


def goal_of(protocol: dict[str, Json]) -> str:
    """The one under which the form says just what this protocol does."""
    candidate = protocol.get("candidate")
    method = protocol.get("method") or (WRITTEN_METHOD if candidate else "")
    is_played = at(protocol, ("task", "name")) == CONVERSATION_TASK and at(
        protocol, ("models", "user")
    )
    if is_played and method and method != (MEASURING_METHOD if candidate else WRITTEN_METHOD):
        return "agent"
    if method == WRITTEN_METHOD:
        return "model" if isinstance(candidate, dict) and set(candidate) == {"model"} else "edit"
    return "score" if method == MEASURING_METHOD else "improve"
