"""One scripted provider for every run in a release's fixtures. Each reply depends on its request
alone, so a later version that sends the same requests ends with the same results.
"""

import csv
import json

from tests.methods.core.scoring.judges.scripts import honest
from tests.methods.mce import scripted as mce
from tests.methods.research.scripts import close, contract, emit, finish, link
from tests.methods.rewrite.world import scripted_rewriter
from tests.methods.tasks.repository import scripts as repository
from tests.methods.tasks.repository import test_agents as agents
from tests.support.everyone import every_method
from tests.support.provider import Http, Say
from tests.support.world import QUEUES, colour_of, scripted_model

CAMPAIGN = [contract(), emit(12), link(), close("supported"), finish()]


def scientist(seen):
    turn = sum(message["role"] == "assistant" for message in seen.body["messages"])
    return Say(tool_calls=[CAMPAIGN[turn]])


def application(seen):
    colour, rules = colour_of(seen.body["input"]), "".join(seen.body["files"].values())
    answer = QUEUES[colour] if f"Send {colour}" in rules else "general"
    return Http(200, json.dumps({"answer": answer}))


def caller(seen):
    """For green tickets it spells out a default, which the second release scores as wrong."""
    default = {"urgent": False} if colour_of(seen.last) == "green" else {}
    return Say(tool_calls=[("route", {"queue": scripted_model(seen)} | default)])


def label(sheet, rows):
    """Fill in a slice of a sheet's rows, in favour of the more specific queue."""
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        pairs = list(csv.DictReader(file))
    for pair in pairs[rows]:
        pair["choice"] = "right" if pair["left"] == "general" else "left"
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, pairs[0])
        writer.writeheader()
        writer.writerows(pairs)


MODELS = {
    "small": every_method,
    "judge": honest,
    "builder": mce.agents,
    "copier": mce.copies_the_nearest_example,
    "rewriter": scripted_rewriter,
    "scientist": scientist,
    "coder": repository.agent,
    "cheap": scripted_model,
    "caller": caller,
    "shell": agents.model,
}


def script(seen):
    return MODELS[seen.body["model"]](seen) if "model" in seen.body else application(seen)
