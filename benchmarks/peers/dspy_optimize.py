# /// script
# dependencies = ["dspy==3.5.1", "markdown-it-py", "pyyaml", "regex"]
# ///
"""DSPy's BootstrapFewShotWithRandomSearch: `dspy_optimize.py URL FOLDER CALLS`.

Its guide advises that one for 50 examples or more, and MIPROv2 from 200 examples and 40 trials.
"""

import json
import os
import random
from typing import Literal

import dspy
import task

ALWAYS_TRIED = 3
"""Programs that it validates before its random ones."""

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "true"  # Or it would fetch a list of prices.
settings = {"model_type": "chat", "api_key": "none", "cache": False, "timeout": 1800}
# Its markers around the answer need room too.
tokens = task.protocol["request"]["max_tokens"] + 24
target = dspy.LM("openai/local", temperature=0, max_tokens=tokens, api_base=task.url, **settings)
# A small model seldom follows its usual format, and each miss would cost a second call.
dspy.configure(lm=target, adapter=dspy.JSONAdapter(), max_errors=10**6)
read, write = (str, str) if task.labels else (json.loads, json.dumps)
cases = {
    split: [
        dspy.Example(text=r["input"], answer=read(r["expected"])).with_inputs("text") for r in rows
    ]
    for split, rows in task.cases.items()
}
random.Random(task.protocol["seed"]).shuffle(cases["train"])  # It takes no seed.


def metric(case, given, trace=None):
    score = task.score(write(given.answer), write(case.answer)).value
    return score if trace is None else score == 1


answer = Literal[tuple(task.labels)] if task.labels else dict[str, str]
fields = {"text": (str, dspy.InputField()), "answer": (answer, dspy.OutputField())}
programs = task.search_calls // len(cases["validation"]) - 1  # Bootstrapping takes the rest.
optimizer = dspy.BootstrapFewShotWithRandomSearch(
    metric, num_candidate_programs=max(0, programs - ALWAYS_TRIED), num_threads=task.AT_ONCE
)
program = optimizer.compile(
    dspy.Predict(dspy.Signature(fields, task.prompt)),
    trainset=cases["train"],
    valset=cases["validation"],
)
searched = len(dspy.clients.base_lm.GLOBAL_HISTORY)
tested = dspy.Evaluate(devset=cases["heldout"], metric=metric, num_threads=task.AT_ONCE)(program)
task.report([score for *_, score in tested.results], searched, f"{len(program.demos)} examples")
