"""Literature search, against a mock of both services."""

import json

import pytest

from labapp.extensions.research.models import LiteratureService
from labapp.extensions.research.report import Report
from tests.methods.research.library import CROSSREF, FAST, OPENALEX
from tests.methods.research.scripts import Refused, contract, emit, link, results, search
from tests.support.provider import Say

FIRST = "Call search_literature once before any computation"


def found(run):
    return [step.result for step in run.steps.filter(kind="literature").order_by("id")]


def test_a_search_comes_first_and_is_recorded(campaigns, library, monkeypatch):
    monkeypatch.setenv("WORKS_KEY", "a-made-up-key")
    LiteratureService.objects.filter(name="openalex").update(api_key_env="WORKS_KEY")
    LiteratureService.objects.filter(name="crossref").update(contact="lab@example.com")
    query = 'Is "RK4" NOT stable? a&rows=1'
    run = campaigns.play(
        Refused(emit(1, None), FIRST), search(query, page=3), emit(1, None), literature=True
    )

    [openalex], [crossref] = library.of("openalex"), library.of("crossref")
    assert openalex.parameters.items() >= {"page": "3", "per_page": "10"}.items()
    assert openalex.parameters["search"] == "is rk4 not stable a&rows=1"
    assert openalex.parameters["api_key"] == "a-made-up-key"
    wanted = {"query.bibliographic": query, "offset": "20", "mailto": "lab@example.com"}
    assert crossref.parameters.items() >= wanted.items() and "api_key" not in crossref.parameters
    assert [
        tuple(map(work.get, ("title", "authors", "abstract"))) for work in found(run)[0]["works"]
    ] == [
        ("On Runge-Kutta steps", ["A. Example"], "Fourth order is order"),
        ("A note with no DOI", [], ""),
        ("Euler & others", ["Sample", "A Consortium"], "First order for h < 1."),
    ]
    assert "a-made-up-key" not in json.dumps(list(run.steps.values("request", "result")))


def test_literature_is_never_sufficient(campaigns):
    def link_it(seen):
        return Say(tool_calls=[link(seen.last.split()[2].rstrip("."))])

    run = campaigns.run([contract(), search(), link_it], literature=True)
    assert "untrusted" in results(run)[1]["output"]
    assert "The file is a record of a literature search" in results(run)[2]["output"]


@pytest.mark.parametrize(
    ("reply", "outage", "attempts"),
    [
        ((503, "down", FAST), "HTTP 503", 3),
        ((400, "bad", FAST), "HTTP 400", 1),
        ((200, "<html>", FAST), "its reply was not a list of works", 1),
        ((200, {"results": [1], "message": None}, FAST), "its reply was not a list of works", 1),
        ((429, "", {"Retry-After": "3600"}), "its rate limit allows no request for", 1),
    ],
)
def test_an_outage_satisfies_the_attempt(campaigns, library, reply, outage, attempts):
    library.next = {"openalex": [reply] * 3, "crossref": [reply] * 3}
    run = campaigns.play(search(), emit(1, None), literature=True)
    for name, service in found(run)[0]["services"].items():
        assert service["outage"].startswith(outage)
        assert len(library.of(name)) == attempts
    assert "No literature was consulted: no service answered." in Report(run).notes


def test_no_hits_satisfy_the_attempt(campaigns, library):
    library.next["openalex"] = [(200, {"meta": {"count": 0}, "results": []}, {})]
    library.next["crossref"] = [(200, {"message": {"total-results": 0, "items": []}}, {})]
    run = campaigns.play(search(), emit(1, None), literature=True)
    assert found(run)[0]["works"] == []
    assert found(run)[0]["services"] == {"openalex": {"matches": 0}, "crossref": {"matches": 0}}


def test_stated_limits_hold_across_runs(campaigns, library):
    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "5000"}
    library.next["openalex"] = [(200, OPENALEX, spent)]
    library.next["crossref"] = [(200, CROSSREF, FAST | {"X-Rate-Limit-Limit": "1"})]
    campaigns.play(search(), literature=True)
    run = campaigns.play(search(), literature=True)

    first, second = library.of("crossref")
    assert second.at - first.at >= 1
    assert len(library.of("openalex")) == 1
    assert "rate limit" in found(run)[0]["services"]["openalex"]["outage"]


def test_with_literature_off_nothing_is_asked(campaigns, library):
    campaigns.play(Refused(search(), "There is no tool"), emit(1, None))
    assert library.asked == []
