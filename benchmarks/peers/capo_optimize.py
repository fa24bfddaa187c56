# /// script
# dependencies = ["promptolution==2.3.0", "markdown-it-py", "pydantic", "pyyaml", "regex"]
# ///
"""CAPO, from its authors' package: `capo_optimize.py URL FOLDER CALLS WRITER_URL`.

Its paper has 10 prompts, 4 children a step and blocks of 30, which would spend the whole budget on
the first block. So all three are scaled down.
"""

import random

import numpy as np
import pandas as pd
import task
from promptolution.llms.base_llm import BaseLLM
from promptolution.optimizers import CAPO
from promptolution.predictors.base_predictor import BasePredictor
from promptolution.tasks.base_task import BaseTask
from promptolution.utils.callbacks import BaseCallback

POPULATION, CHILDREN, BLOCK = 3, 2, 10


class Model(BaseLLM):
    def __init__(self, ask):
        super().__init__()
        self._ask = ask

    def _get_response(self, prompts, system_prompts):
        return task.at_once(self._ask, map(task.turns, system_prompts, prompts))


class WholeReply(BasePredictor):
    def _extract_preds(self, preds):
        return preds


class Scored(BaseTask):
    def _evaluate(self, xs, ys, preds):
        return np.array([task.score(*pair).value for pair in zip(preds, ys, strict=True)])


class Budget(BaseCallback):
    def on_step_end(self, optimizer):
        return len(task.calls) < task.search_calls


random.seed(seed := task.protocol["seed"])
np.random.seed(seed)
train, validation, heldout = (pd.DataFrame(rows) for rows in task.cases.values())
predictor, columns = WholeReply(Model(task.answer)), ("input", "expected", task.prompt)
best, *_ = CAPO(
    predictor,
    Scored(validation.sample(frac=1), *columns, BLOCK, "sequential_block", seed),
    Model(task.write),
    [task.prompt] * POPULATION,
    crossovers_per_iter=CHILDREN,
    df_few_shots=train,
    callbacks=[Budget()],
).optimize(n_steps=100)
searched = len(task.calls)
replies, _ = predictor.predict([str(best)] * len(heldout), list(heldout["input"]))
scores = [task.score(*pair).value for pair in zip(replies, heldout["expected"], strict=True)]
task.report(scores, searched, str(best))
