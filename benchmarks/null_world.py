"""How often a gain is reported in scripted worlds where no prompt is better than another.

    python -m benchmarks.null_world [WORLDS]

No model is called. A hash of the world, the prompt and the case decides whether an answer is right,
so every prompt's true score is 50%. Each world is searched twice, with the same cases, seed and
iterations: by the plain `gepa` package, and by a real run of Assay with `method: gepa`.
"""

import os
import re
import sys
import time
from collections import Counter
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import django
import gepa
from django.core.management import call_command
from gepa.utils import MaxCandidateProposalsStopper
from scipy.stats import binomtest

from methods.core.canonical import digest
from methods.core.stats.verdict import points
from methods.gepa.engine import Silence
from tests.methods.gepa.scripts import fenced, is_reflection

SIZES = {"train": 30, "validation": 30, "heldout": 100}
ITERATIONS = 20
PROMPT = "Answer the question."
RIGHT, WRONG = "right", "wrong"


@dataclass
class World:
    seed: int

    def inputs(self, split):
        # No two worlds share a case, so each verdict is a first look, which is the most lenient.
        return [f"case-{digest([self.seed, split, n])[:16]}" for n in range(SIZES[split])]

    def answer(self, messages):
        prompt, case = (message["content"].strip() for message in messages)
        return RIGHT if int(digest([self.seed, prompt, case]), 16) % 2 else WRONG

    def rewrite(self, request):
        """A new wording, which depends on the old one and the cases shown, not on their layout."""
        old, cases = request.split("```")[1].strip(), re.findall(r"case-\w+", request)
        return fenced(f"Wording {digest([self.seed, old, cases])[:16]}.")

    def script(self, seen):
        if is_reflection(seen):
            return self.rewrite(seen.last)
        return self.answer(seen.body["messages"])


def plain_gain(world):
    """The package's best validation score, less that of its seed."""
    train, validation = (
        [{"input": text, "answer": RIGHT, "additional_context": {}} for text in world.inputs(split)]
        for split in ("train", "validation")
    )
    result = gepa.optimize(
        seed_candidate={"prompt": PROMPT},
        trainset=train,
        valset=validation,
        task_lm=world.answer,
        reflection_lm=world.rewrite,
        stop_callbacks=MaxCandidateProposalsStopper(ITERATIONS),
        logger=Silence(),
        seed=world.seed,
    )
    return result.val_aggregate_scores[result.best_idx] - result.val_aggregate_scores[0]


def assay_run(world, project):
    project.provider.script = world.script
    project.provider.requests.clear()
    for split in SIZES:
        project.cases(split, [{"input": text, "expected": RIGHT} for text in world.inputs(split)])
    run = project.run(
        "gepa",
        baseline={"text": {"prompt.md": PROMPT}},
        options={"iterations": ITERATIONS},
        seed=world.seed,
    )
    assert run.status == "finished" and "search_stopped_by" not in run.metrics, run.reason
    assert not run.confirmation or run.confirmation["look"] == 1
    return run


def validation_gain(run):
    scores = list(run.candidates.order_by("position").values_list("score", flat=True))
    return max(scores) - scores[0]


def share(hits, total):
    low, high = binomtest(hits, total).proportion_ci(method="exact")
    return f"{hits} of {total}, {hits / total:.1%} (95% interval {low:.1%} to {high:.1%})"


def gains(sizes):
    found = [size for size in sizes if size > 0]
    mean = f", by {points(fmean(found))} points on average" if found else ""
    return share(len(found), len(sizes)) + mean


def main(number):
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # A throwaway home.
    django.setup()
    call_command("migrate", verbosity=0)
    from tests.support.project import Project
    from tests.support.provider import ScriptedProvider

    started, worlds = time.perf_counter(), [World(seed) for seed in range(number)]
    plain = [plain_gain(world) for world in worlds]
    with TemporaryDirectory() as folder:
        project = Project(Path(folder), ScriptedProvider())
        runs = [assay_run(world, project) for world in worlds]
        project.provider.close()

    verdicts = Counter(run.verdict for run in runs)
    sizes = ", ".join(f"{size} {split}" for split, size in SIZES.items())
    print(f"{number} scripted worlds in which no prompt is better; {sizes} cases in each")
    print(f"Plain gepa {metadata.version('gepa')} reports a gain: {gains(plain)}")
    print(f"Assay's search finds one on validation: {gains(list(map(validation_gain, runs)))}")
    print(f"Assay says keep: {share(verdicts.pop('keep', 0), number)}")
    print("Its other verdicts:", ", ".join(f"{n} {name}" for name, n in verdicts.most_common()))
    if held_out := [run.confirmation["difference"] for run in runs if run.confirmation]:
        print(f"Its candidates on held-out cases: {points(fmean(held_out))} points on average")
    calls = sum(run.usage.calls for run in runs)
    print(f"{calls:,} calls through Assay; {time.perf_counter() - started:.0f} s in all")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 120)
