"""What `trim` keeps of 20 rules, and in how many tests: `python -m benchmarks.trim`.

The model is a script that follows the rules. One order of them goes through `assay run`. Then the
search alone is given many orders, with a share of the answers drawn at random. Both are done with
the defaults, and with `keep_untested: false`.
"""

import json
import random
import re
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import fmean

from benchmarks.agents import Installation
from methods.trim.method import Trim
from tests.methods.trim.scripts import IDLE, NEEDED, PROTECTED, TWINS, route, searched, twenty
from tests.support.provider import ScriptedProvider
from tests.support.world import QUEUES, tickets

ORDERS = 40


def whole_run(assay, keep_untested):
    sizes = {"train": 100, "validation": 60, "heldout": 100}
    for split, size in sizes.items():
        (assay.folder / f"{split}.json").write_text(json.dumps(tickets(split, size)))
    protocol = {
        "question": "Which of these rules can go?",
        "method": "trim",
        "options": {"keep_untested": keep_untested},
        "models": {"target": "router"},
        "baseline": {"text": {"route.md": twenty(0)}, "protected": [PROTECTED]},
        "data": {split: f"{split}.json" for split in sizes},
        "budget": {"calls": 5000},
    }
    (file := assay.folder / "trim.yaml").write_text(json.dumps(protocol))
    with closing(ScriptedProvider(lambda seen: route(seen.system, seen.last))) as provider:
        prices = ["--input-price", "1", "--output-price", "2"]
        assay.run("model", "add", "router", "--model", "m", "--base-url", provider.url, *prices)
        run = json.loads(assay.run("run", file, "--json"))
    print(assay.run("show", run["id"]))
    assert run["status"] == "finished"


def measure(keep_untested):
    print(f"With keep_untested: {keep_untested}")
    with tempfile.TemporaryDirectory() as folder:
        whole_run(Installation(Path(folder)), keep_untested)
    for noise in (0, 0.05, 0.2):
        whole, others, idle, one_twin, tests = [], [], [], [], []
        for seed in range(ORDERS):
            rng = random.Random(seed)

            def model(rules, ticket, rng=rng, noise=noise):
                guesses = rng.random() < noise
                return rng.choice([*QUEUES.values()]) if guesses else route(rules, ticket)

            left, _, number = searched(
                twenty(seed),
                Trim(keep_untested=keep_untested),
                train=tickets("train", 100),
                model=model,
                validation=60,
            )
            kept = set(re.findall("- (.*)", left))
            whole.append(kept >= {PROTECTED, *NEEDED} and bool(kept & {*TWINS}))
            others.append(len(kept) - 4)
            idle.append(kept >= {*IDLE})
            one_twin.append(len(kept & {*TWINS}) == 1)
            tests.append(number)
        print(
            f"noise {noise:.0%}: kept all that matters in {sum(whole)} of {ORDERS}, and at most "
            f"two others in {sum(n <= 2 for n in others)}; {fmean(others):.1f} others and "
            f"{fmean(tests):.1f} tests on average, at most {max(tests)}; kept every unexercised "
            f"rule in {sum(idle)}, and removed one twin in {sum(one_twin)}"
        )


if __name__ == "__main__":
    measure(keep_untested=True)
    measure(keep_untested=False)
