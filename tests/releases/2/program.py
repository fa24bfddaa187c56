"""A user's program, written from the second release's manual. It is never edited.

It runs in the folder of the release's protocols, with ASSAY_HOME set, and is given the `assay`
command and the address of a running dashboard.
"""

import importlib
import json
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import assay

COMMAND, SITE = sys.argv[1:]
sys.path.append(str(Path.cwd()))
shop = importlib.import_module("shop")


def command(*arguments, code=0):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True)
    assert done.returncode == code, (arguments, done.stderr)
    return done.stdout


def api(route, body=None):
    headers = {"Authorization": f"Token {TOKEN}", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    with build_opener(ProxyHandler({})).open(Request(f"{SITE}/api/v1/{route}", data, headers)) as r:
        return json.load(r)


TOKEN = command("user", "token", "admin").strip()
RUNS = api("runs/?page_size=100")["results"]

# In an application.
prompt = assay.open_prompt("route.md", root="../app", tools="tools.json")
turns = [{"role": "user", "content": "A ticket about the green form"}]
assert isinstance(prompt, assay.Prompt) and prompt.tools[0]["function"]["name"] == "route"
assert [message["role"] for message in prompt.messages(turns)] == ["system", "user"]

# A function's runs: one that finished, and one that crashed.
of_function = {run["status"]: run["id"] for run in RUNS if "the function" in run["question"]}
finished = assay.load(of_function.pop("finished"))
[crashed] = of_function.values()
resumed = assay.load(crashed).resume(shop.answer)
for run in (finished, resumed):
    assert (run.status, run.verdict) == ("finished", "keep"), run.reason
    assert run.files == {"prompt": shop.PROMPT + shop.RULES} and len(run.cases()) == 24
    run.verify()

# A new run, with a function as the scorer too.
QUEUES = {"amber": "billing", "green": "shipping", "violet": "sales"}
THINGS = ["boots", "kettle", "lamp", "piano", "rug", "saddle", "tent", "violin", "wheel", "yarn"]
protocol = {
    "question": "Do the rules help?",
    "method": "compare",
    "models": {"target": shop.answer},
    "baseline": {"text": {"prompt": shop.PROMPT}},
    "candidate": {"text": {"prompt": shop.PROMPT + shop.RULES}},
    "data": {
        "heldout": [
            {"input": f"My {thing} came with the {colour} form", "expected": queue}
            for thing in THINGS
            for colour, queue in QUEUES.items()
        ]
    },
    "scorer": lambda answer, expected: answer == expected,
    "budget": {"calls": 500},
}
run = assay.run(protocol, concurrency=1)
assert run.verdict == "keep", run.reason
try:
    assay.run(protocol | {"method": "unheard-of"})
except assay.AssayError:
    pass
else:
    raise AssertionError("An unknown method was not refused.")


# A method of one's own.
class Shorter(assay.Method, frozen=True):
    """Ask the optimizer for a shorter wording of the prompt."""

    name = "shorter"

    def roles(self):
        return {"optimizer"}

    def work(self, train, validation):
        return assay.Work(trials=validation * 2)

    async def search(self, lab, baseline):
        await lab.validate("baseline", baseline)
        path = baseline.prompts[0]
        request = assay.Request([assay.user(f"Shorten this prompt:\n{baseline.text(path)}")])
        reply = await lab.ask("propose", "optimizer", request)
        candidate = baseline.with_text(path, reply.text)
        if not reply.flaw and not lab.problems(candidate):
            await lab.validate("try", candidate, parent=baseline)
        return lab.best


lab = assay.MemoryLab(
    assay.Bundle(("p.md",), {"p.md": b"Kindly name the queue, if you would."}),
    {
        "optimizer": lambda request: "Name the queue.",
        "target": lambda request: "?" if "Kindly" in str(request.messages) else "billing",
    },
    validation=[assay.Case("1", "I paid twice.", "billing")],
)
assert lab.search(Shorter()).text("p.md") == "Name the queue."
assert all([assay.in_order, assay.OutOfBudget, assay.Score, assay.Scorer, assay.Task])

# Commands.
tried = json.loads(command("try", "code.yaml", "--cases", "4", "--json"))["cases"]
assert [case["draft"]["score"] for case in tried] == [1] * 4
assert sum(case["baseline"]["answer"] == "general" for case in tried) == 4
assert "routing" in command("schedule", "list")
assert "conversations" in command("find", "conversation7 about")
command("run", "measure.yaml", "--require", "no-harm", "--junit", "junit.xml")

# Routes.
[waiting] = [run for run in RUNS if run["status"] == "paused" and "label" in run["reason"]]
pair = api(f"runs/{waiting['id']}/pairs/")["results"][-1]
assert "general" in (pair["left"], pair["right"])
assert api(f"runs/{waiting['id']}/labels/", {"choices": {pair["pair"]: "tie"}})["pairs"] == 18
assert [each["name"] for each in api("schedules/")["results"]] == ["routing"]
assert sum(run["erased"] is not None for run in RUNS) == 1
[warned] = [run for run in RUNS if "slice_worse" in [each["code"] for each in run["warnings"]]]
assert warned["verdict"] == "keep"
