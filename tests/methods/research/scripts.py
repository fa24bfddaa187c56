"""Scripted agents: each turn is the next tool call of a list. Their programs really run."""

from labapp.base.lookup import save_valid
from labapp.extensions.research.models import Capability
from tests.support import ROOT
from tests.support.provider import Say

EXAMPLES = ROOT / "examples"
ROOT = "claim_root"

ORDER = """
import json, sys
import numpy as np
from fit import observed_order

def slope(y):
    return np.array([y[1], -y[0]])

def euler(y, h):
    return y + h * slope(y)

def rk4(y, h):
    a = slope(y); b = slope(y + h * a / 2); c = slope(y + h * b / 2); d = slope(y + h * c)
    return y + h * (a + 2 * b + 2 * c + d) / 6

steps, errors = [0.1, 0.05, 0.025, 0.0125], []
for h in steps:
    y = np.array([1.0, 0.0])
    for _ in range(round(2 / h)):
        y = globals()[sys.argv[1]](y, h)
    errors.append(float(np.hypot(y[0] - np.cos(2), y[1] + np.sin(2))))
result = observed_order(steps, errors) | {"errors": errors}
json.dump(result, open("order.json", "w"))
print(result)
if "--plot" in sys.argv:
    import matplotlib.pyplot as plt
    plt.loglog(steps, errors, "o-")
    plt.xlabel("step"); plt.ylabel("error at t = 2")
    plt.savefig("order.png", dpi=70)
"""


def when(path, op, value, **more):
    return {"path": path, "op": op, "value": value, **more}


def write(path, content):
    return "write_file", {"path": path, "content": content}


def python(*argv, claim=None, **more):
    return "run_python", {"argv": argv, "claim_id": claim, **more}


def emit(value, claim=ROOT, path="r.json", then=""):
    """An inline program that writes {"x": value}."""
    code = f"import json; json.dump({{'x': {value}}}, open({path!r}, 'w')); {then}"
    return python("-c", code, claim=claim)


def register(claim, kind="scientific", relation="refines", parent=ROOT):
    names = ("claim_id", "statement", "kind", "relation", "parent_id", "rationale")
    values = (claim, f"The statement of {claim}.", kind, relation, parent, "It is needed.")
    return "register_claim", dict(zip(names, values, strict=True))


def contract(claim=ROOT, **terms):
    return "register_contract", {
        "claim_id": claim,
        "observable": "A figure that the program computes.",
        "expected_outcomes": "It is near the predicted value, or far from it.",
        "decision_rule": "Support when it is near; falsify when it is far.",
        "required_observation": "One run at the stated settings.",
        "uncertainty_criterion": "The checks hold.",
        "inconclusive_conditions": "It lies between the two.",
        "supports_if": [when("x", ">", 10)],
        "falsifies_if": [when("x", "<", 5)],
    } | terms


def link(path="r.json", claim=ROOT, sufficient=True):
    return "link_evidence", {"claim_id": claim, "path": path, "sufficient": sufficient}


def close(status, claim=ROOT, reason="The result decides it."):
    return "close_claim", {"claim_id": claim, "status": status, "reason": reason}


def search(query="runge kutta order", **more):
    return "search_literature", {"query": query, "purpose": "Find earlier results.", **more}


def finish(answer="That is all."):
    return "finish", {"answer": answer}


def heat(*argv, claim=None, stage="evidence", **more):
    given = {"capability": "heat1d", "argv": argv, "stage": stage, "claim_id": claim}
    return "run_capability", given | more


def fourth_order(method, status, *flags):
    return [
        search(),
        ("read_skill", {"skill": "convergence"}),
        ("copy_skill_resource", {"skill": "convergence", "path": "fit.py"}),
        write("order.py", ORDER),
        contract(
            supports_if=[when("order", ">", 3.8), when("order", "<", 4.2)],
            falsifies_if=[when("order", "<", 3.5)],
            checks=[when("residual", "<", 0.05), when("errors.3", ">", 1e-13)],
        ),
        python("order.py", method, *flags, claim=ROOT, note="Halve the step three times."),
        link("order.json"),
        close(status),
        finish(f"I measured the order of {method}."),
    ]


def add_heat1d(folder=EXAMPLES / "diffusion/heat1d"):
    paths = {"executable": str(folder / "heat1d"), "skill": str(folder / "skill")}
    return save_valid(Capability(name="heat1d", **paths))


class Campaigns:
    def __init__(self, project):
        self.project, self.provider = project, project.provider

    def script(self, calls):
        """The turn is read from the conversation, so a resumed run gets the same replies."""

        def reply(seen):
            turn = sum(message["role"] == "assistant" for message in seen.body["messages"])
            call = calls[turn] if turn < len(calls) else finish()
            return Say(tool_calls=[call]) if isinstance(call, tuple) else call(seen)

        self.provider.script = reply

    def settings(self, budget=None, question="The figure x is large.", **options):
        return {
            "question": question,
            "models": {"agent": "scripted"},
            "options": {"literature": False} | options,
            "budget": budget or {"calls": 200},
            "baseline": None,
            "data": None,
        }

    def freeze(self, calls=(), **settings):
        self.script(calls)
        return self.project.freeze("research", **self.settings(**settings))

    def run(self, calls, **settings):
        return self.project.resume(self.freeze(calls, **settings))

    def play(self, *moves, **settings):
        """Run calls that must succeed, and `Refused` ones that must be told why they did not."""
        calls = [move.call if isinstance(move, Refused) else move for move in moves]
        run = self.run(calls, **settings)
        assert run.status == "finished", run.reason
        for move, result in zip(moves, results(run)[: len(moves)], strict=True):
            if isinstance(move, Refused):
                assert result.get("error"), (move.call, result)
                assert move.message in result["output"], result["output"]
            else:
                assert not result.get("error"), (move, result)
        return run


class Refused:
    def __init__(self, call, message):
        self.call, self.message = call, message


def results(run):
    return [step.result for step in run.steps.filter(kind="tool_result").order_by("id")]


def claims(run):
    return {claim.name: claim.record for claim in run.claims.all()}
