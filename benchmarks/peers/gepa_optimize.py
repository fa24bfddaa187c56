# /// script
# dependencies = ["gepa==0.1.4", "markdown-it-py", "pydantic", "pyyaml", "regex"]
# ///
"""The gepa package at its defaults: `gepa_optimize.py URL FOLDER CALLS WRITER_URL`."""

import gepa
import task
from gepa.adapters.default_adapter.default_adapter import EvaluationResult


def evaluate(case, given):
    score = task.score(given, case["expected"])
    return EvaluationResult(score.value, score.feedback)


result = gepa.optimize(
    seed_candidate={"system": task.prompt},
    trainset=task.cases["train"],
    valset=task.cases["validation"],
    task_lm=task.answer,
    evaluator=evaluate,
    reflection_lm=lambda text: task.write([{"role": "user", "content": text}]),
    max_metric_calls=task.search_calls,
    seed=task.protocol["seed"],
)
searched, best = len(task.calls), result.best_candidate["system"]
scores = [
    evaluate(case, task.answer(task.turns(best, case["input"]))).score
    for case in task.cases["heldout"]
]
task.report(scores, searched, best)
