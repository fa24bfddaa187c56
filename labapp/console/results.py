"""How `run`, `resume` and `show` give a run's result."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labapp.console.command import NOT_MET, STOPPED, note, say, say_json
from labapp.console.terminal import describe_run
from labapp.evidence.ci import junit, pull_request_summary, refused_junit, refused_summary
from labapp.evidence.requirements import REQUIREMENTS, check
from labapp.evidence.run_object import run_object
from labapp.runs.models import Run, Status, find_run
from methods.core.errors import AssayError


def output_file(text: str) -> Path:
    """Tried now, so that a wrong path shows before anything is spent."""
    path = Path(text)
    try:
        existed = path.exists()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("a").close()
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot write {text}: {error.strerror}") from None
    if not existed:
        path.unlink()
    return path


def add_result_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--require", choices=REQUIREMENTS, help="exit with 4 if that is not met")
    parser.add_argument("--junit", metavar="FILE", type=output_file, help="write JUnit XML")
    parser.add_argument(
        "--summary", metavar="FILE", type=output_file, help="write Markdown for a pull request"
    )


def print_run(run_id: str, as_json: bool) -> Run:
    run = find_run(run_id)
    if as_json:
        say_json(run_object(run))
    else:
        say(describe_run(run))
    return run


def give_result(run_id: str, options: argparse.Namespace) -> int:
    """Print the run, write what was asked for, and give the exit code."""
    run = print_run(run_id, options.json)
    required = check(run, options.require) if options.require else None
    for path, write in ((options.junit, junit), (options.summary, pull_request_summary)):
        if path:
            path.write_text(write(run, required), "utf-8", errors="replace")
    if required:
        note(f"--require {required.name} is {'met' if required.met else 'not met'}. {required.why}")
    return exit_code(run) or (NOT_MET if required and not required.met else 0)


def exit_code(run: Run) -> int:
    return 0 if run.status == Status.FINISHED else STOPPED


@contextmanager
def refusal_written(name: str, options: argparse.Namespace) -> Iterator[None]:
    """Or a build would show no result, or the one that an earlier build left."""
    try:
        yield
    except AssayError as error:
        for path, write in ((options.junit, refused_junit), (options.summary, refused_summary)):
            if path:
                path.write_text(write(name, error.message), "utf-8", errors="replace")
        raise
