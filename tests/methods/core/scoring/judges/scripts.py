"""Scripted judges, honest and otherwise, and a rubric for the ticket world."""

import json
import re

from tests.support.world import scripted_model

ANCHORS = {0: "It names no queue.", 0.5: "It names the general queue.", 1: "A specific queue."}
SPECIFIC = {"name": "specific", "question": "Does it name a specific queue?", "anchors": ANCHORS}
EXAMPLES = [
    {"task": f"Route ticket {n}.", "better": queue, "equivalent": f"To {queue}."}
    | {"worse": "general", "bad": "No idea."}
    for n, queue in enumerate(["billing", "shipping", "sales"])
]
RUBRIC = {"name": "rubric", "criteria": [SPECIFIC], "calibration": EXAMPLES}


def fenced_part(seen, name):
    text = seen.body["messages"][1]["content"]
    return re.search(rf"<({name}-\w+)>\n(.*)\n</\1>", text, re.DOTALL)[2]


def rating(seen, score, quote=None, **more):
    names = seen.body["response_format"]["json_schema"]["schema"]["properties"]
    quote = quote or fenced_part(seen, "work").splitlines()[0]
    each = {"quote": quote, "reason": "By the anchors.", "score": score, **more}
    return json.dumps(dict.fromkeys(names, each))


def honest(seen):
    first = fenced_part(seen, "work").splitlines()[0]
    specific = any(queue in first for queue in ("billing", "shipping", "sales"))
    return rating(seen, 1 if specific else 0.5 if "general" in first else 0)


def is_second_pass(seen):
    return seen.system.index("- 1: ") < seen.system.index("- 0: ")


def judged_by(judge):
    return lambda seen: judge(seen) if seen.shape == "judgement" else scripted_model(seen)


def claims(run):
    return {claim.name: (claim.kind, claim.status) for claim in run.claims.all()}
