"""No order of actions earns a claim that its evidence does not.

The machine keeps its own diary of what happened, and judges each closing from that alone.
"""

import json
from collections import Counter, defaultdict
from contextlib import suppress
from typing import get_args

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from methods.core.canonical import sha256
from methods.core.errors import AssayError
from methods.core.ledger.claims import ROOT, Closed, Contract
from methods.core.ledger.conditions import Condition
from methods.core.ledger.ledger import Ledger

# Repeats make the likely moves likelier, so that many orders do reach a verdict.
CLAIMS = st.sampled_from([ROOT, ROOT, "other"])
PATHS = st.sampled_from(["a.json", "a.json", "b.json"])
VALUES = st.sampled_from([20, 20, 20, 12, 7, 1, True, float("nan")])
MOSTLY = st.sampled_from([True, True, True, False])
BARS = st.sampled_from([6, 10, 15])


def is_number(x):
    return not isinstance(x, bool) and x == x


class Campaign(RuleBasedStateMachine):
    closings = Counter()

    def __init__(self):
        super().__init__()
        self.blobs, self.workspace, self.closed = {}, {}, {}
        self.diary = defaultdict(list)
        self.ledger = Ledger(self.blobs.__getitem__)
        self.ledger.open_root("x is large")

    def put(self, path, x, valid):
        data = json.dumps({"x": x, "valid": valid}).encode()
        self.workspace[path] = sha256(data)
        self.blobs[sha256(data)] = data
        return sha256(data)

    @initialize(prompt=MOSTLY)
    def start(self, prompt):
        if prompt:
            self.contract(ROOT, 10)

    @rule(relation=st.sampled_from(["refines", "succeeds"]))
    def register(self, relation):
        with suppress(AssayError):
            self.ledger.register("other", "x is fairly large", "scientific", relation, ROOT)

    @rule(claim=CLAIMS, bar=BARS)
    def contract(self, claim, bar):
        terms = Contract(
            observable="x",
            decision_rule="x passes the bar",
            supports_if=[Condition(path="x", op=">", value=bar)],
            falsifies_if=[Condition(path="x", op="<", value=5)],
            checks=[Condition(path="valid", op="==", value=True)],
        )
        with suppress(AssayError):
            self.ledger.add_contract(claim, terms)
            self.diary[claim].append({"did": "contract", "bar": bar})

    @rule(path=PATHS, x=VALUES)
    def write_directly(self, path, x):
        self.put(path, x, True)

    @rule(
        claim=CLAIMS,
        path=PATHS,
        x=VALUES,
        valid=MOSTLY,
        ok=MOSTLY,
        own=MOSTLY,
        link=MOSTLY,
        overtaken=st.sampled_from([False] * 7 + [True]),
    )
    def execute(self, claim, path, x, valid, ok, own, link, overtaken):
        step = str(len(self.diary[claim]))
        with suppress(AssayError):
            self.ledger.begin_execution(claim, step)
            sha = self.put(path, x, valid)
            entry = {"did": "run", "file": (path, sha), "x": x, "counts": ok and valid, "own": own}
            self.diary[claim].append(entry)
            if overtaken:  # A contract arrives while it runs.
                self.contract(claim, 6)
            self.ledger.end_execution(claim, step, ok, {path: sha}, {}, {} if own else {path: "?"})
            if link:
                self.link(claim, path, True)

    @rule(claim=CLAIMS, path=PATHS, sufficient=MOSTLY)
    def link(self, claim, path, sufficient):
        if sha := self.workspace.get(path):
            with suppress(AssayError):
                self.ledger.link(claim, path, sha, sufficient)
                entry = {"did": "link", "file": (path, sha), "sufficient": sufficient}
                self.diary[claim].append(entry)

    @rule(
        claim=CLAIMS, status=st.sampled_from(["supported", "falsified"] * 8 + [*get_args(Closed)])
    )
    def close(self, claim, status):
        with suppress(AssayError):
            self.ledger.close(claim, status, "I say so.")
            assert claim not in self.closed
            self.closed[claim] = self.ledger[claim].model_dump()
            self.closings[status] += 1

    @invariant()
    def a_verdict_is_allowed_exactly_when_it_is_earned(self):
        """Tried on a copy after every action, so that no chance to cheat is missed."""
        for claim in self.ledger.claims.values():
            for status in ("supported", "falsified") if claim.status == "open" else ():
                copy = Ledger(self.blobs.__getitem__, claims=[claim.model_copy(deep=True)])
                with suppress(AssayError):
                    copy.close(claim.id, status, "I say so.")
                assert (copy[claim.id].status == status) == self.earned(claim.id, status)
                self.closings[f"could be {status}"] += copy[claim.id].status == status

    @invariant()
    def closed_claims_never_change(self):
        for claim, record in self.closed.items():
            assert self.ledger[claim].model_dump() == record
        assert self.ledger[ROOT].status != "superseded"

    def earned(self, claim, status):
        diary = self.diary[claim]
        contracts = [n for n, entry in enumerate(diary) if entry["did"] == "contract"]
        if not contracts or contracts[-1] - contracts[0] >= len(contracts):
            return False  # There is none, or work came between two versions.
        bar, after = diary[contracts[-1]]["bar"], diary[contracts[-1] :]
        runs = [entry for entry in after if entry["did"] == "run" and entry["counts"]]
        links = {entry["file"] for entry in after if entry["did"] == "link" and entry["sufficient"]}
        if not any(run["own"] and run["file"] in links for run in runs):
            return False
        if status == "falsified":
            return any(run["own"] and is_number(run["x"]) and run["x"] < 5 for run in runs)
        return all(is_number(run["x"]) and run["x"] > bar for run in runs)


def test_no_order_of_actions_earns_a_verdict_without_qualifying_evidence():
    run_state_machine_as_test(Campaign, settings=settings(max_examples=250, stateful_step_count=14))
    # Otherwise a ledger that refused everything would pass.
    assert Campaign.closings["could be supported"] and Campaign.closings["could be falsified"]
