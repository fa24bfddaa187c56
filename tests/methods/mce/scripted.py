"""Scripted agents for `mce`. Their tool calls are fixed; the code that they write is real."""

import re

from tests.support.provider import Say

SKILL = """# Learn by nearest examples

1. Add each case of the batch to `context/examples.json`, with its expected answer.
2. Have `get_context` rank the examples by BM25 and return the three nearest, the best last.
"""

COLLECT = """import json, pathlib
path = pathlib.Path("context/examples.json")
known = json.loads(path.read_text()) if path.exists() else {}
known |= {case["input"]: case["expected"] for case in map(json.loads, open("data/batch.jsonl"))}
path.write_text(json.dumps(known, indent=1, sort_keys=True))
"""

RETRIEVER = '''import json
import math
import re
from collections import Counter, defaultdict
from pathlib import Path

K1, B = 1.5, 0.75


def words(text):
    return re.findall(r"[a-z]+", text.lower())


EXAMPLES = list(json.loads(Path("context/examples.json").read_text()).items())
COUNTS = [Counter(words(text)) for text, _ in EXAMPLES]
MEAN_LENGTH = sum(counts.total() for counts in COUNTS) / len(COUNTS)
POSTINGS = defaultdict(list)
for number, counts in enumerate(COUNTS):
    damping = K1 * (1 - B + B * counts.total() / MEAN_LENGTH)
    for word, times in counts.items():
        POSTINGS[word].append((number, times * (K1 + 1) / (times + damping)))


def get_context(input: str) -> str:
    """The three training examples that are nearest by BM25."""
    scores = Counter()
    for word in sorted(set(words(input))):
        found = POSTINGS.get(word, ())
        rarity = math.log(1 + (len(EXAMPLES) - len(found) + 0.5) / (len(found) + 0.5))
        for number, weight in found:
            scores[number] += rarity * weight
    nearest = [EXAMPLES[number] for number, _ in reversed(scores.most_common(3))]
    return "\\n\\n".join(f"Input: {text}\\nAnswer: {answer}" for text, answer in nearest)
'''


def write(path, content):
    return "write_file", {"path": path, "content": content}


def interface(code, name="get_context"):
    return write(f"interfaces/{name}.py", code)


def run(code):
    return "run_python", {"argv": ["-c", code]}


def finishing(*tool_calls):
    return Say(None, tool_calls=[*tool_calls, ("finish", {"answer": "Done."})])


def copies_the_nearest_example(seen):
    return ["general", *re.findall(r"Answer: (\w+)", seen.text)][-1]


def role_of(seen):
    if "tools" not in seen.body:
        return "target"
    return "meta" if "You write a skill" in seen.system else "base"


def meta(seen):
    if seen.body["messages"][-1]["role"] == "user":
        return Say(None, tool_calls=[("read_file", {"path": "history/summary.json"})])
    return finishing(write("skills/learning-context/SKILL.md", SKILL))


def base(seen):
    if seen.last.startswith("Exit code: 0"):
        return finishing(interface(RETRIEVER))
    return Say("I will add this batch to the examples.", tool_calls=[run(COLLECT)])


def agents(seen):
    return meta(seen) if role_of(seen) == "meta" else base(seen)
