"""A user's program, written from the first release's manual. Only its imports follow the changelog.

It runs in the folder of the release's protocols, with ASSAY_HOME set, and is given the `assay`
command and the address of a running dashboard.
"""

import asyncio
import json
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from assay import Bundle, InterfaceError, Lab, Method, Prompt, Work, open_prompt
from methods.agent import COMMON_TOOLS, Agent, Arguments, Finish, Tool
from methods.rewrite.rewriter import open_rewriter

COMMAND, SITE = sys.argv[1:]


def assay(*arguments, code=0):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True)
    assert done.returncode == code, (arguments, done.stderr)
    return done.stdout


def api(route, body=None, **headers):
    headers |= {"Authorization": f"Token {TOKEN}", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    with build_opener(ProxyHandler({})).open(Request(f"{SITE}/api/v1/{route}", data, headers)) as r:
        return json.load(r) if "json" in r.headers["Content-Type"] else r.read()


# In an application.
prompt = open_prompt("applied.md", root="../app")
messages = prompt.messages("A ticket about the green form", context="", variables={})
assert isinstance(prompt, Prompt) and issubclass(InterfaceError, Exception)
assert [message["role"] for message in messages] == ["system", *["user", "assistant"] * 3, "user"]
assert messages[-2]["content"] == "shipping"

rewriter, history = open_rewriter("../app/route.md"), ["Is Oakd by the river?", "Yes."]
assert rewriter.rewrite("Is it old?", history, lambda _: "Is Oakd old?").query == "Is Oakd old?"
assert asyncio.iscoroutinefunction(rewriter.arewrite)


# A method and a tool of one's own.
class Propose(Arguments, frozen=True):
    hypothesis: str


async def propose(agent: Agent, key: str, given: Propose) -> Finish:
    return Finish(given.hypothesis)


class Shorter(Method, frozen=True):
    name = "shorter"
    tries: int = 3

    def work(self, train, validation):
        return Work(trials=validation * (1 + self.tries))

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        return lab.best


assert Shorter(tries=1).work([], 5).trials == 10
assert [*COMMON_TOOLS, Tool("propose", "Offer it.", Propose, propose)][-1].shape.name == "propose"

# Commands.
TOKEN = assay("user", "token", "admin").strip()
first = {run["method"]: run["id"] for run in json.loads(assay("runs", "--json"))}
assert "Send green tickets to shipping." in assay("playbook", first["ace"])
assert json.loads(assay("campaign", first["research"], "--json"))["answer"]["status"] == "supported"
assert "messages" in json.loads(assay("rewrites", first["rewrite"]).splitlines()[0])
assert len(json.loads(assay("dataset", "inspect", "tickets.jsonl", "--json"))["cases"]) == 60
assert json.loads(assay("validate", "fewshot.yaml", "--json"))["needs_render_call"]
assay("show", first["ace"], "--require", "keep", "--junit", "junit.xml", "--summary", "summary.md")
assay("show", "0000", code=2)

# Routes.
protocol = {"protocol": Path("dataset.yaml").read_text()}
assert api("runs/plan/", protocol)["cases"]["heldout"] == 30
started = api("runs/", protocol, **{"Idempotency-Key": "nightly"})
assert api("runs/", protocol, **{"Idempotency-Key": "nightly"})["id"] == started["id"]
assert api(f"runs/{started['id']}/cancel/", {})["status"] == "cancelled"
run = f"runs/{first['ace']}/"
assert api(run)["verdict"] == api(run + "files/report.json/")["verdict"] == "keep"
assert api(run + "verify/", {})["evidence_sha256"] == api(run)["evidence_sha256"]
assert api(run + "cases/?show=fixed")["count"] == 18
assert api(run + "step/?key=seal")["result"]["candidate"] == api(run)["candidate"]["sha256"]
assert api(run + "export/").startswith(b"PK")
assert api(run + "reject/", {"reason": "Not now."})["review"] == "rejected"
for route in ("runs", "changes", "datasets", "claims", "log", "models", "repositories", "users"):
    assert api(f"{route}/?page_size=1")["results"], route
assert "epochs" in api("methods/")["ace"]["properties"]
