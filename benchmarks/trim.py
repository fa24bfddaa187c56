"""What `trim` keeps of 20 rules, and in how many tests: `python -m benchmarks.trim`.

The model is a script that follows the rules. A share of its answers is drawn at random.
"""

import random
import re
from statistics import fmean

from tests.support.world import QUEUES, tickets
from tests.trim.scripts import NEEDED, PROTECTED, TWINS, route, searched, twenty

ORDERS = 40


def main():
    for noise in (0, 0.05, 0.2):
        whole, others, tests = [], [], []
        for seed in range(ORDERS):
            rng = random.Random(seed)

            def model(rules, ticket, rng=rng, noise=noise):
                guesses = rng.random() < noise
                return rng.choice([*QUEUES.values()]) if guesses else route(rules, ticket)

            left, _, number = searched(
                twenty(seed), train=tickets("train", 100), model=model, validation=60
            )
            kept = set(re.findall("- (.*)", left))
            whole.append(kept >= {PROTECTED, *NEEDED} and bool(kept & {*TWINS}))
            others.append(len(kept) - 4)
            tests.append(number)
        print(
            f"noise {noise:.0%}: kept all that matters in {sum(whole)} of {ORDERS}, and at most "
            f"two others in {sum(n <= 2 for n in others)}; {fmean(others):.1f} others and "
            f"{fmean(tests):.1f} tests on average, at most {max(tests)}"
        )


if __name__ == "__main__":
    main()
