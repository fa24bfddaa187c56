"""Inns with the same three facts each, so that only a query with the inn's name finds its page."""

import json
import re
import zlib

from tests.support.provider import Http

NAMES = [f"{a}{b}" for a in ("Oak", "Elm", "Ash", "Yew", "Fir", "Box") for b in "dgkmnr"]
FOLLOW_UPS = {2: "When is breakfast?", 3: "Is parking free?"}
SECRET = "HUMANONLY"


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def passages():
    facts = {1: "stands by the river", 2: "serves breakfast early", 3: "has free parking"}
    return [
        {"_id": f"{name}-{turn}", "title": f"{name} Inn", "text": f"The house {fact}."}
        for name in NAMES
        for turn, fact in facts.items()
    ]


def qrels():
    return "".join(
        f"{n}_{turn} 0 {name}-{turn} 1\n" for n, name in enumerate(NAMES) for turn in (1, 2, 3)
    )


def standalone(question, name):
    return f"{question[:-1]} at {name}?"


def records():
    for number, name in enumerate(NAMES):
        context = []
        for turn, question in {1: f"Is {name} by the river?", **FOLLOW_UPS}.items():
            yield {
                "Conversation_source": "inns",
                "Conversation_no": number,
                "Turn_no": turn,
                "Question": question,
                "NewContext": list(context),
                "Truth_rewrite": f"{standalone(question, name)} {SECRET}",
                "Truth_answer": SECRET,
            }
            context += [question, "Yes."]


def completion(text):
    return {
        "model": "recorded-model",
        "choices": [{"message": {"role": "assistant", "content": text}}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10},
    }


def recorded():
    """As published: a whole completion for later turns, and the human rewrite for the first."""
    for record in records():
        text = standalone(record["Question"], NAMES[record["Conversation_no"]])
        first = record["Turn_no"] == 1
        yield record | {"GPT_rewrite": record["Truth_rewrite"] if first else completion(text)}


def scripted_rewriter(seen):
    """Finds the inn's name only when it has demonstrations, and embeds by hashing words."""
    if "input" in seen.body:
        data = [{"index": n, "embedding": _vector(t)} for n, t in enumerate(seen.body["input"])]
        return Http(200, json.dumps({"data": data, "usage": {"prompt_tokens": len(data)}}))
    question = re.search("Question: (.*)", seen.last)[1]
    if len(seen.body["messages"]) == 2 and "Name the inn" not in seen.system:
        return question
    return standalone(question, re.search(r"Is (\w+) by", seen.last)[1])


def _vector(text):
    vector = [0.0] * 509
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 509] += 1
    return vector


class Inns:
    """The project with these files, and a protocol for them."""

    def __init__(self, project):
        self.project, self.provider = project, project.provider
        self.provider.script = scripted_rewriter
        project.write(
            {
                "corpus.jsonl": jsonl(passages()),
                "qrels.txt": qrels(),
                "turns.jsonl": jsonl(records()),
                "cache.jsonl": jsonl(recorded()),
            }
        )

    def settings(self, options=None, **changes):
        files = {"corpus": "corpus.jsonl", "qrels": "qrels.txt"}
        return {
            "method": "rewrite",
            "options": files | (options or {}),
            "baseline": None,
            "models": {} if "replay" in (options or {}) else {"target": "scripted"},
            "data": {"file": "turns.jsonl", "split": {"validation": 0.25, "heldout": 0.75}},
        } | changes

    def run(self, options=None, **changes):
        return self.project.run(**self.settings(options, **changes))

    def propose(self, options=None, **changes):
        return self.project.propose(**self.settings(options, **changes))

    def postprocess(self, turns=None, profile="few_shot", **replay):
        if turns is not None:
            self.project.write({"cache.jsonl": jsonl(turns)})
        options = {"replay": {"file": "cache.jsonl", "profile": profile, **replay}}
        return self.project.run(
            "rewrite", options=options, models=None, baseline=None, data=None, budget={"calls": 0}
        )
