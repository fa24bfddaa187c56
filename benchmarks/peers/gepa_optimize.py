# /// script
# dependencies = ["gepa==0.1.4", "markdown-it-py", "pydantic", "pyyaml", "regex"]
# ///
"""The gepa package at its defaults: `gepa_optimize.py URL FOLDER CALLS WRITER_URL`."""

import gepa
import task
from gepa.adapters.default_adapter.default_adapter import DefaultAdapter, EvaluationResult


def evaluate(case, given):
    score = task.score(given, case["expected"])
    return EvaluationResult(score.value, score.feedback)


class AtOnce(DefaultAdapter):
    """Given a function for a model, the package would ask for one reply at a time."""

    def evaluate(self, batch, candidate, capture_traces=False):
        asked = [task.turns(candidate["system"], case["input"]) for case in batch]
        replies = iter(task.at_once(task.answer, asked))
        self.model = lambda _: next(replies)
        return super().evaluate(batch, candidate, capture_traces)


adapter = AtOnce(task.answer, evaluate)
result = gepa.optimize(
    seed_candidate={"system": task.prompt},
    trainset=task.cases["train"],
    valset=task.cases["validation"],
    adapter=adapter,
    reflection_lm=lambda text: task.write([{"role": "user", "content": text}]),
    max_metric_calls=task.search_calls,
    seed=task.protocol["seed"],
)
searched, best = len(task.calls), result.best_candidate
task.report(adapter.evaluate(task.cases["heldout"], best).scores, searched, best["system"])
