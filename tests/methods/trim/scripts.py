"""Twenty rules, of which two matter and two more are twins, and a script that follows them."""

import random
import re

from assay import Bundle, Case, MemoryLab
from methods.trim.method import Trim
from tests.support.world import colour_of, tickets

PROTECTED = "Never promise a refund."
NEEDED = ["Send amber tickets to billing.", "Send green tickets to shipping."]
TWINS = ["Send violet tickets to sales.", "Remember: send violet tickets to sales."]
KNOWN = "Send white tickets to general."
IDLE = [f"Keep clause {n} of the handbook in mind, however long the day." for n in range(14)]


def twenty(seed):
    rules = [PROTECTED, *NEEDED, *TWINS, KNOWN, *IDLE]
    random.Random(seed).shuffle(rules)
    return "# Routing\n\n" + "".join(f"- {rule}\n" for rule in rules)


def route(rules, ticket):
    return (re.findall(rf"(?i)send {colour_of(ticket)} tickets to (\w+)", rules) or ["general"])[0]


def searched(text, method=None, train=None, model=route, validation=12):
    def cases(rows):
        return [Case(r["input"], r["input"], r["expected"], group=r["input"]) for r in rows]

    lab = MemoryLab(
        Bundle(("p.md",), {"p.md": text.encode()}),
        {"target": lambda r: model(r.messages[0]["content"], r.messages[-1]["content"])},
        cases(train or tickets("train", 40)),
        cases(tickets("validation", validation)),
        protected=[PROTECTED] * (PROTECTED in text),
    )
    left, found = lab.search(method or Trim()).text("p.md"), lab.metrics["trim"]
    return left, {part["text"].strip("- \n"): part for part in found["parts"]}, found["tests"]
