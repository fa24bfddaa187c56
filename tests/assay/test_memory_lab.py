"""A method's author can test it with no Django, and an application loads none."""

import subprocess
import sys

import pytest

from assay import AssayError, Bundle, Case, MemoryLab, Reply, Request, user
from methods.fewshot.method import FewShot
from tests.support.world import PROMPT, QUEUES, colour_of, tickets

BASELINE = Bundle(("route.md",), {"route.md": PROMPT.encode()})
LOADED = "import sys; print(*sorted({'django', 'scipy', 'labapp'} & set(sys.modules)))"


def cases(split, number):
    return [Case(f"{split}-{n}", **row) for n, row in enumerate(tickets(split, number))]


def follows_examples(request):
    shown = [message["content"] for message in request.messages if message["role"] == "assistant"]
    queue = QUEUES[colour_of(request.messages[-1]["content"])]
    return queue if queue in shown else "general"


def lab_for(target=follows_examples, **settings):
    train, validation = cases("train", 24), cases("validation", 12)
    return MemoryLab(BASELINE, {"target": target}, train, validation, **settings)


def test_it_finds_the_candidate_that_a_real_run_finds(project):
    lab, options = lab_for(), {"k": [2, 4]}
    candidate = lab.search(FewShot(**options))
    run = project.run("fewshot", options=options, baseline={"text": {"route.md": PROMPT}})
    assert candidate.sha256 == run.sealed.sha256
    assert {f"search/{key}" for key in lab.requests} == set(
        run.steps.filter(key__startswith="search/").values_list("key", flat=True)
    )


def test_a_budget_ends_the_search_with_the_best_so_far():
    assert lab_for(calls=20).search(FewShot()) == BASELINE
    assert (lab := lab_for(calls=30)).search(FewShot()) != BASELINE
    assert len(lab.requests) == 30


def test_it_refuses_what_a_real_run_would():
    class Twice(FewShot, frozen=True):
        async def search(self, lab, baseline):
            for _ in range(2):
                await lab.ask("same", "target", Request([user("Hello.")]))

    class Careless(FewShot, frozen=True):
        async def search(self, lab, baseline):
            await lab.validate("short", baseline.with_text("route.md", "Route it."))

    with pytest.raises(AssayError, match="used the step key same twice"):
        lab_for(lambda request: Reply(text="Hello.")).search(Twice())
    with pytest.raises(AssayError, match="drops the protected text"):
        lab_for(protected=["Never promise a refund."]).search(Careless())


def loaded_by(code):
    return subprocess.check_output([sys.executable, "-c", f"{code}\n{LOADED}"], text=True).split()


def test_neither_it_nor_the_render_call_loads_django_or_scipy(tmp_path):
    for path, data in lab_for().search(FewShot(select=["nearest"])).files.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(data)
    render = f"assay.open_prompt('route.md', root={str(tmp_path)!r}).messages('the green form')"
    assert loaded_by(f"import assay\nassert len({render}) == 8") == []
    search = """
from assay import Bundle, Case, MemoryLab
from methods.core.registry import METHODS
cases, baseline = [Case("1", "a", "b")], Bundle(("p.md",), {"p.md": b"Answer."})
MemoryLab(baseline, {"target": lambda request: "b"}, cases, cases).search(METHODS["fewshot"]())
"""
    assert loaded_by(search) == []
    assert loaded_by("import labapp.fields, scipy") == ["django", "labapp", "scipy"]
