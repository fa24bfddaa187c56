"""Every account of a run, to check that they agree with its page."""

import html
import json
import re

from labapp.console.terminal import describe_run
from labapp.evidence.ci import pull_request_summary
from labapp.evidence.summary import Summary

PERCENT = re.compile(r"\d+\.\d%")


def plain(text):
    return " ".join(html.unescape(re.sub(r"\\(?=\W)|\*\*", "", text)).split())


def assert_accounts_agree(run, client):
    def get(path):
        return client.get(f"/runs/{run.id}/{path}").text

    page, report = plain(re.sub(r"<[^>]+>", " ", get(""))), json.loads(get("report.json"))
    texts = [
        plain(text)
        for text in (get("report.md"), describe_run(run), pull_request_summary(run, None))
    ]
    summary = Summary(run)
    for said in (
        summary.reason,
        summary.stopped_early,
        *(each.message for each in summary.findings),
    ):
        assert all(plain(said) in text for text in (page, *texts)), said
    for note in summary.notes:
        assert all(plain(note) in text for text in texts), note
    # Each score that the reports give is one that the page gives, and so is the best iteration.
    search = texts[0].partition("## The search")[2].partition("## ")[0]
    assert set(PERCENT.findall(" ".join([search, *summary.notes]))) <= set(PERCENT.findall(page))
    best = [each["iteration"] for each in report["metrics"].get("iterations", ()) if each["best"]]
    on_page = re.findall(r'iteration/(\d+)">(?:(?!</tr>).)*✓ Best', get(""), re.S)
    assert list(map(str, best)) == on_page == re.findall(r"Iteration (\d+) \(best", search)
    assert (report["verdict"] or report["status"]) == summary.outcome
