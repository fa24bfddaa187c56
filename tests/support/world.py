"""A small world with a planted rule: each ticket's colour decides its queue."""

import json
import re

QUEUES = {"amber": "billing", "green": "shipping", "violet": "sales", "white": "general"}
PROMPT = "Route the ticket to a queue.\nNever promise a refund.\n"
RULES = "".join(f"Send {colour} tickets to {queue}.\n" for colour, queue in QUEUES.items())


def tickets(split, number):
    colours = list(QUEUES)
    return [
        {"input": f"{split}{n} about the {colours[n % 4]} form", "expected": QUEUES[colours[n % 4]]}
        for n in range(number)
    ]


def spelled(number):
    """A word for each number. Cases that differ only in digits would count as one."""
    return "".join(
        ["ba", "ce", "di", "fo", "gu", "ka", "le", "mi", "no", "pu"][int(digit)]
        for digit in str(number)
    )


def colour_of(text):
    return next(colour for colour in QUEUES if f"the {colour} form" in text)


def scripted_model(seen):
    """Follows the rules and examples that it is shown, and learns rules from feedback."""
    if seen.shape == "reflection":
        attempt = json.loads(seen.last)
        wanted = re.search(r"'(\w+)' was expected", attempt.get("feedback", ""))
        lesson = f"Send {colour_of(attempt['input'])} tickets to {wanted[1]}." if wanted else ""
        return json.dumps(
            {"error": "", "cause": "", "lesson": lesson, "helpful": [], "harmful": []}
        )
    if seen.shape == "curation":
        lessons = sorted({each["lesson"] for each in json.loads(seen.last)["reflections"]})
        operations = [{"op": "add", "ids": [], "section": "clues", "text": t} for t in lessons]
        return json.dumps({"operations": operations})
    colour, turns = colour_of(seen.last), seen.body["messages"]
    if rule := re.search(rf"Send {colour} tickets to (\w+)", seen.text):
        return rule[1]
    for question, answer in zip(turns[-3::-2], turns[-2::-2], strict=False):
        if answer["role"] == "assistant" and colour_of(question["content"]) == colour:
            return answer["content"]
    return "general"
