"""Following a run from the terminal."""

import signal
import threading
import time
from collections.abc import Callable

from django.db import connection
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from labapp.base.process import tune_for_runs
from labapp.console.command import note, printable
from labapp.journal.stopping import Halt
from labapp.runs.models import Run
from labapp.workers.execute import execute
from labapp.workers.lease import Lease

PLAIN_LINE_SECONDS = 20


def show_progress(run_id: str, wait: Callable[[float], bool]) -> None:
    """Draw a bar until `wait(seconds)` says that the run is no longer being worked on."""
    console = Console(stderr=True)
    text = TextColumn("{task.description}", markup=False)
    columns = (text, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    last_line = time.monotonic()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=1)
        while wait(0.25):
            progress = Run.objects.values_list("progress", flat=True).get(id=run_id)
            doing, share = printable(progress.get("text", "Starting")), progress.get("share") or 0
            bar.update(task, description=doing, completed=share)
            if not console.is_terminal and time.monotonic() - last_line > PLAIN_LINE_SECONDS:
                note(f"{doing}: {share:.0%}")
                last_line = time.monotonic()


def work_here(lease: Lease) -> None:
    """Work on a run in this process. Ctrl-C pauses it; a second one leaves at once."""
    interrupted, done = threading.Event(), threading.Event()

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        interrupted.set()
        note("\nPausing once the calls in flight are recorded. Press Ctrl-C again to abandon them.")

    def work() -> None:
        try:
            execute(lease, lambda: Halt("paused", "Interrupted.") if interrupted.is_set() else None)
        finally:
            connection.close()
            done.set()

    before = {
        number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)
    }
    tune_for_runs()
    threading.Thread(target=work, daemon=True).start()
    try:
        show_progress(lease.run_id, lambda seconds: not done.wait(seconds))
    finally:
        done.wait()
        for number, handler in before.items():
            signal.signal(number, handler)
