"""The manual's protocols load, its commands parse, and its tutorial runs."""

import re
import shlex
from contextlib import suppress
from functools import cache

from django.core.management import CommandError, call_command, get_commands, load_command_class

from labapp.catalog.models import Repository
from labapp.protocols.frozen import build_scorer, build_task
from labapp.protocols.schema import Protocol
from labapp.runs.models import Run
from methods.core.registry import METHODS
from methods.core.scoring.judges.calibration import Example
from methods.core.settings import read_yaml, validate
from methods.research.inputs import StartManifest
from methods.tasks.repository.entries import Entry
from tests.support.project import PROMPT_FILE
from tests.support.provider import Say
from tests.support.world import PROMPT, RULES, scripted_model, spelled
from tests.test_docs import CODE_BLOCK, MANUAL, ROOT, prose

PAGES = [ROOT / "README.md", *MANUAL]
REQUIRED = {"question": "Is it better?", "budget": {"calls": 1}}
"""Most examples show only a few keys."""
OTHER_FILES = {"# tasks.yaml": Entry, "# examples.yaml": Example, "# start.yaml": StartManifest}
"""YAML that is no protocol, by its first line."""


def blocks(language, pages=PAGES):
    for page in pages:
        for its_language, code in CODE_BLOCK.findall(page.read_text("utf-8")):
            if its_language == language:
                yield page.name, code


def commands(script):
    """The arguments of each `assay` in a shell script."""
    for line in re.findall(r"(?:^|\$\()assay ([^|)\n]+)", script.replace("\\\n", " "), re.M):
        yield shlex.split(line, comments=True)


@cache
def parser(name):
    return load_command_class(get_commands()[name], name).create_parser("assay", name)


def test_every_protocol_loads():
    examples = list(blocks("yaml"))
    assert len(examples) > 30
    for page, text in examples:
        print(page, text)
        keys = read_yaml(text, page)
        if model := OTHER_FILES.get(text.partition("\n")[0]):
            model.model_validate(keys[0] if isinstance(keys, list) else keys)
            continue
        protocol = validate(Protocol, REQUIRED | keys)
        validate(METHODS[protocol.method], protocol.options)
        if protocol.task:
            build_task(protocol.task)
        if protocol.scorer:
            build_scorer(protocol.scorer)


def test_every_command_parses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The parser tries whether a report can be written.
    lines = [line for _, script in blocks("sh") for line in commands(script)]
    assert len(lines) > 50
    for name, *arguments in lines:
        parser(name).parse_args(arguments)

    # A sentence may name a command without its arguments.
    named = [span for page in PAGES for span in re.findall(r"`(assay \w[^`]*)`", prose(page))]
    for name, *arguments in commands("\n".join(named)):
        try:
            with suppress(SystemExit):  # From --help.
                parser(name).parse_args(arguments)
        except CommandError as error:
            assert "are required" in str(error) and "--" not in str(arguments), (name, arguments)


def model_that_passes_its_check(seen):
    if seen.last.startswith("Count"):
        return Say("1, 2, 3", finish_reason="length")
    if seen.body.get("tools"):
        return Say(tool_calls=[("report_total", {"total": 5})])
    return '{"total": 5}' if seen.shape else scripted_model(seen)


def test_the_tutorial_ends_in_a_commit(project, account, monkeypatch):
    def write_cases(white, amber):  # Today's prompt is right on the white ones alone.
        answers = [("white", "general")] * white + [("amber", "billing")] * amber
        rows = [
            f"{spelled(n)} about the {colour} form,{queue}\n"
            for n, (colour, queue) in enumerate(answers)
        ]
        project.write({"cases.csv": "input,expected\n" + "".join(rows)})

    tutorial = [ROOT / "docs/tutorial.md"]
    [(_, protocol)] = blocks("yaml", tutorial)
    project.write({"protocol.yaml": protocol})
    write_cases(26, 4)
    Repository.objects.all().delete()
    account("admin")
    project.provider.script = model_that_passes_its_check
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("OPENAI_API_KEY", "scripted")

    script = "".join(code for _, code in blocks("sh", tutorial))
    for line in commands(script.replace("~/code/app", str(project.repo))):
        latest = Run.objects.order_by("created").last()
        if line == ["serve"]:  # It would never end. Its account is made above.
            continue
        if line[:2] == ["model", "add"]:
            line += ["--base-url", project.provider.url, "--api", "chat"]
        if line[0] == "extend":
            assert latest.verdict == "inconclusive"
            write_cases(26, 20)
        try:
            call_command(*(latest.id if word == "RUN" else word for word in line))
        except SystemExit as ending:
            assert not ending.code, line

    assert project.git("show", f"HEAD:{PROMPT_FILE}") == PROMPT + RULES
