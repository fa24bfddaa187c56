"""Controls: what answers that take no model would score."""

from collections import Counter
from collections.abc import Mapping, Sequence

from methods.core.cases import Case
from methods.core.framework.method import Control
from methods.core.scoring.base import Scorer
from methods.core.stats.decision import Decision
from methods.core.stats.pairs import Groups, Pair

COMMONEST = "always giving the commonest answer"
MEANINGLESS = "qzx"


def control_scores(
    scorer: Scorer, decision: Decision, controls: Mapping[str, Control], cases: Sequence[Case]
) -> dict[str, float]:
    """Each control gives an expected answer. Its score is weighed as the verdict's scores are."""
    replies: dict[str, Control] = {
        name: lambda case, control=control: scorer.shown_answer(control(case))  # type: ignore[misc]
        for name, control in controls.items()
    }
    return _scores(scorer, decision, replies, cases)


def constant_scores(scorer: Scorer, decision: Decision, cases: Sequence[Case]) -> dict[str, float]:
    [(commonest, _)] = Counter(case.expected for case in cases).most_common(1)
    controls = {COMMONEST: lambda case: commonest} if commonest.strip() else {}
    # Checks that only forbid things are passed by any nonsense.
    nonsense = _scores(scorer, decision, {"a meaningless answer": lambda case: MEANINGLESS}, cases)
    return control_scores(scorer, decision, controls, cases) | nonsense


def _scores(
    scorer: Scorer, decision: Decision, replies: Mapping[str, Control], cases: Sequence[Case]
) -> dict[str, float]:
    def score(reply: Control) -> float:
        pairs = [
            Pair(c.group, c.weight, 0, scorer.score(reply(c), c.expected).value) for c in cases
        ]
        return Groups(pairs, decision.by_cases).mean(lambda pair: pair.candidate or 0)

    usable = scorer.recomputable and cases
    return {name: score(reply) for name, reply in replies.items()} if usable else {}
