"""How long generated code takes to build the context of many cases, in a real run.

    python -m benchmarks.context [CASES]

The code is the BM25 retriever that the tests' scripted agent writes, over 200 generated examples
of 30 words. The time covers the sandbox's launches and the journal. No model is called.
"""

import json
import os
import random
import statistics
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import django
import pytest
from django.core.management import call_command

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.rendering.generated.sandboxed import SandboxedPrompt
from tests.methods.mce.scripted import RETRIEVER

ROUNDS = 5


def texts(number, seed):
    words = ["".join(letters) for letters in product("abcdefghijkl", repeat=3)]
    weights, rng = [1 / rank for rank in range(1, len(words) + 1)], random.Random(seed)
    return [" ".join(rng.choices(words, weights, k=30)) for _ in range(number)]


def main(number):
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # A throwaway home.
    django.setup()
    call_command("migrate", verbosity=0)
    from tests.labapp.sandbox.support import Driven
    from tests.support.project import Project
    from tests.support.provider import ScriptedProvider

    files = {
        "p.md": b"Classify.",
        "p.assay/context/examples.json": json.dumps(dict.fromkeys(texts(200, 0), "a")).encode(),
        "p.assay/interfaces/get_context.py": RETRIEVER.encode(),
    }
    cases = [Case(str(n), text, "") for n, text in enumerate(texts(number, 1))]

    async def search(lab):
        seconds = []
        for round_ in range(ROUNDS):
            started = time.perf_counter()
            prompt = await SandboxedPrompt.load(lab, str(round_), Bundle(("p.md",), files), cases)
            seconds.append(time.perf_counter() - started)
            assert [each.text.count("Answer:") for each in prompt.contexts.values()] == [3] * number
        return seconds

    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        driven = Driven(Project(Path(folder), ScriptedProvider()), patch, search).go()
    assert driven.returned, driven.run.reason
    print(
        f"Context for {number:,} cases: median {statistics.median(driven.returned):.2f} s, "
        f"slowest {max(driven.returned):.2f} s, of {ROUNDS} rounds"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
