"""A world in which every prompt is as good as every other, so every reported gain is noise."""

import random

from tests.support.world import spelled, tickets

SEARCHES = 60


def test_searches_that_find_only_noise_are_not_kept(project):
    project.provider.script = lambda seen: random.Random(seen.text).choice(["yes", "no"])
    runs = []
    for seed in range(SEARCHES):
        # Fresh cases each time, so that every search gets the first, most lenient look.
        for split, number in {"train": 6, "validation": 6, "heldout": 30}.items():
            cases = tickets(f"{split}{spelled(seed)}", number)
            project.cases(split, [case | {"expected": "yes"} for case in cases])
        baseline = {"text": {"prompt.md": "Answer."}}
        runs.append(project.run("fewshot", seed=seed, options={"k": [1, 2]}, baseline=baseline))
    confirmed = [run for run in runs if run.confirmation]
    assert len(confirmed) > SEARCHES / 2, "most searches should believe that they found a gain"
    assert {run.confirmation["look"] for run in confirmed} == {1}
    assert sum(run.verdict == "keep" for run in runs) <= 0.05 * SEARCHES
