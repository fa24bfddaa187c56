"""Working on a run in this process, and following it from a terminal or a notebook."""

import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial

from django.utils.html import format_html
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from labapp.base.database import closing_connection
from labapp.base.process import tune_for_runs
from labapp.console.output import note, printable
from labapp.console.pace import Pace
from labapp.evidence.waiting import doing
from labapp.journal.stopping import Halt
from labapp.lifecycle.controls import STOPPED, check_resumable
from labapp.runs.models import Run, Status
from labapp.workers.execute import execute
from labapp.workers.lease import FREE, Lease, acquire
from methods.core.errors import AssayError
from methods.core.functions import in_a_thread

PLAIN_LINE_SECONDS = 20
PAUSING = "\nPausing once the calls in flight are recorded. Press Ctrl-C again to abandon them."
Draw = Callable[[str, float], None]


@contextmanager
def _terminal_bar(console: Console) -> Iterator[Draw]:
    words = TextColumn("{task.description}", markup=False)
    columns = (words, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    last_line = time.monotonic()

    def draw(text: str, share: float) -> None:
        nonlocal last_line
        bar.update(task, description=text, completed=share)
        if not console.is_terminal and time.monotonic() - last_line > PLAIN_LINE_SECONDS:
            note(f"{text}: {share:.0%}")
            last_line = time.monotonic()

    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=1)
        yield draw


@contextmanager
def _notebook_bar() -> Iterator[Draw]:
    from IPython.display import display  # Every notebook has it, and Assay does not need it.

    def draw(text: str, share: float) -> None:
        bar = format_html('<progress value="{}"></progress> {}', f"{share:.3f}", text)
        place.update({"text/html": bar}, raw=True)

    place = display({"text/plain": "Starting"}, raw=True, display_id=True)
    yield draw
    place.update({"text/plain": ""}, raw=True)


def show_progress(progress: Iterable[tuple[str, float]]) -> None:
    console = Console(stderr=True)
    with _notebook_bar() if console.is_jupyter else _terminal_bar(console) as draw:
        for text, share in progress:
            draw(printable(text), share)


def progress_of(run_id: str, wait: Callable[[float], bool]) -> Iterator[tuple[str, float]]:
    """Until `wait(seconds)` says that the run is no longer being worked on."""
    run = Run.objects.get(id=run_id)
    pace = Pace(run.plan.get("calls", 0), run.calls.count)
    while wait(0.25):
        progress = Run.objects.values_list("progress", flat=True).get(id=run_id)
        time_left = "" if "holdup" in progress else pace.time_left()
        yield doing(progress) + time_left, progress.get("share") or 0


def work_until(lease: Lease, interrupted: threading.Event) -> None:
    def interrupt() -> Halt | None:
        return Halt("paused", "Interrupted.") if interrupted.is_set() else None

    working = in_a_thread(partial(closing_connection()(execute), lease, interrupt))
    try:
        show_progress(progress_of(lease.run_id, lambda seconds: not wait([working], seconds).done))
    finally:
        working.result()


@contextmanager
def interruptible() -> Iterator[threading.Event]:
    """For a command. Ctrl-C sets the event, which pauses the run; a second one leaves at once."""
    interrupted = threading.Event()

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        interrupted.set()
        note(PAUSING)

    before = {
        number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)
    }
    tune_for_runs()
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def work_here(lease: Lease) -> None:
    with interruptible() as interrupted:
        work_until(lease, interrupted)


def take_over(run: Run) -> Lease | None:
    """The run's lease, once a dead holder's has expired. None if the run is finished."""
    first_expiry = run.lease_expires
    if run.is_held:
        note("Waiting for the last worker's lease to expire.")
    while run.status != Status.FINISHED:
        check_resumable(run)
        if lease := acquire(run.id, FREE | STOPPED):
            return lease
        time.sleep(0.25)
        run.refresh_from_db()
        if run.is_held and run.lease_expires != first_expiry and not run.requested:
            raise AssayError(f"A live worker has run {run}. See `assay show {run}`.", "conflict")
    return None
