import html
import re

from django.urls import reverse

from tests.methods.mce import scripted
from tests.methods.mce.scripted import finishing, interface, write
from tests.support.accounts_of_a_run import assert_accounts_agree

HOSTILE = "<script>alert(1)</script>"


def test_the_run_page_leads_to_skills_files_and_transcripts_as_text(
    project, roles, client, account
):
    binary = scripted.run("open('context/vectors', 'wb').write(bytes([255, 0]))")
    roles["meta"] = lambda seen: finishing(write("skills/learning-context/SKILL.md", HOSTILE))
    roles["base"] = lambda seen: finishing(
        (HOSTILE, {"items": HOSTILE, "argv": [HOSTILE], "note": HOSTILE}),
        ("run_python", {"argv": HOSTILE}),
        scripted.run(scripted.COLLECT),
        binary,
        interface(scripted.RETRIEVER),
    )
    run = project.run("mce", options={"iterations": 1})
    transcript = reverse("transcript", args=[run.id]) + "?agent=search/iteration/1/batch/1/base"
    assert client.get(transcript).status_code == 302
    client.force_login(account("viewer"))

    page = client.get(reverse("run", args=[run.id])).text
    panel = page[page.index("<h2>Iterations") :].split("</section>")[0]
    assert html.escape(HOSTILE) in panel and "100.0%" in panel
    links = re.findall(r'href="([^"]+)"', panel)
    assert transcript in links and len(links) == 7
    for link in [*links, reverse("review", args=[run.id])]:
        response = client.get(link)
        assert response.status_code == 200
        assert "/blobs/" in link or HOSTILE not in response.text
    shown = client.get(transcript).text
    assert all(text in shown for text in ("Improve the context", "def get_context", "Exit code: 0"))


def test_what_was_learned_as_the_budget_ended_takes_best_from_the_baseline(
    project, roles, client, account
):
    skill = "Start. " + "Collect the examples. " * 200 + "The middle. " + "Rank them. " * 400
    roles["meta"] = lambda seen: finishing(write("skills/learning-context/SKILL.md", skill))
    run = project.run("mce", options={"iterations": 1, "batch_size": 8}, budget={"calls": 125})
    assert run.metrics["search_stopped_by"] == "calls" and run.candidate
    client.force_login(account("viewer"))
    page = client.get(run.get_absolute_url()).text
    baseline, cut_short = page.partition("<h2>Iterations")[2].split("</tr>")[1:3]
    assert "Not the best" in baseline and "✓ Best" in cut_short and "in part" in cut_short
    assert skill in page
    assert "Iteration 1 (best, in part): 100.0%" in client.get(f"/runs/{run.id}/report.md").text
    assert_accounts_agree(run, client)
