"""One scripted provider for every run in a release's fixtures. Each reply depends on its request
alone, so a later version that sends the same requests ends with the same results.
"""

import json

from tests.judges.scripts import honest
from tests.mce import scripted as mce
from tests.repository_tasks import scripts as repository
from tests.research.scripts import close, contract, emit, finish, link
from tests.rewrite.world import scripted_rewriter
from tests.support.everyone import every_method
from tests.support.provider import Http, Say
from tests.support.world import QUEUES, colour_of

CAMPAIGN = [contract(), emit(12), link(), close("supported"), finish()]


def scientist(seen):
    turn = sum(message["role"] == "assistant" for message in seen.body["messages"])
    return Say(tool_calls=[CAMPAIGN[turn]])


def application(seen):
    colour, rules = colour_of(seen.body["input"]), "".join(seen.body["files"].values())
    answer = QUEUES[colour] if f"Send {colour}" in rules else "general"
    return Http(200, json.dumps({"answer": answer}))


MODELS = {
    "small": every_method,
    "judge": honest,
    "builder": mce.agents,
    "copier": mce.copies_the_nearest_example,
    "rewriter": scripted_rewriter,
    "scientist": scientist,
    "coder": repository.agent,
}


def script(seen):
    return MODELS[seen.body["model"]](seen) if "model" in seen.body else application(seen)
