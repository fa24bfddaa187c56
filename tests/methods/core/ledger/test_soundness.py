"""A contract is sound when some result could go each way."""

import random
from itertools import product

from methods.core.ledger.claims import Contract
from methods.core.ledger.conditions import OPERATORS, failing
from methods.core.ledger.soundness import why_unsound

VALUES = [n / 2 for n in range(-1, 8)]


def test_it_agrees_with_trying_every_result():
    rng, refused = random.Random(1), 0

    def simple():
        path = rng.choice("xy")
        if rng.random() < 0.2:
            return {"path": path, "op": "outside", "value": sorted(rng.sample(range(4), 2))}
        return {"path": path, "op": rng.choice(list(OPERATORS)), "value": rng.randrange(4)}

    for _ in range(300):
        terms = [
            simple() if rng.random() < 0.7 else {"any_of": [simple(), simple()]} for _ in range(4)
        ]
        other = [{"path": "z", "op": "==", "value": "yes"}]
        contract = Contract(observable="", decision_rule="", supports_if=other, falsifies_if=terms)
        documents = ({"x": x, "y": y} for x, y in product(VALUES, VALUES))
        can_fail = any(not failing(contract.falsifies_if, each) for each in documents)
        assert bool(why_unsound(contract)) != can_fail, terms
        refused += not can_fail
    assert 50 < refused < 250
