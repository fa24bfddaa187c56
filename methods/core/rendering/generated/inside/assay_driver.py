"""Calls one generated interface on many inputs.

Standard input holds the job, then each call's arguments, a line of JSON each. Standard output gets
a line when the interface has loaded, then one for each call. The interface loads once, and each
call runs in a copy of that process, so what one call changes the next does not see.
"""

import contextlib
import gc
import importlib.util
import json
import os
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from assay_helper import NotConnected  # type: ignore[import-not-found]

Interface = Callable[..., object]


def attempt(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    if random := sys.modules.get("random"):  # Each fork would seed it differently.
        random.seed(0)
    try:
        return work()
    except NotConnected:
        return {"alone": True}
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename != __file__ and frame.filename[0] != "<"]
        lines = [*traceback.format_list(own[-5:]), *traceback.format_exception_only(error)]
        text = "".join(lines).strip().encode(errors="replace").decode()
        return {"error": text if len(text) <= 2000 else f"{text[:1000]} […] {text[-1000:]}"}


def load(name: str) -> dict[str, Any]:
    sys.path[:0] = [str(Path("interfaces").resolve()), str(Path.cwd())]
    spec = importlib.util.spec_from_file_location(name, Path(f"interfaces/{name}.py").resolve())
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {"interface": getattr(module, name)}


def call(interface: Interface, arguments: dict[str, str], most_bytes: int) -> dict[str, Any]:
    text = interface(**arguments)
    if not isinstance(text, str):
        raise TypeError(f"it must return a str, and returned a {type(text).__name__}")
    if (size := len(text.encode())) > most_bytes:
        raise ValueError(f"it returned {size:,} bytes, and at most {most_bytes:,} are allowed")
    return {"text": text}


def shareable() -> list[int]:
    """Counts of what a copy of this process would share with the next copy, or lack: open files,
    threads, other processes and shared memory."""
    listed = [
        len(list(Path(f"/proc/{name}").glob("[0-9]*"))) for name in ("self/fd", "self/task", "")
    ]
    return [*listed, Path("/proc/self/maps").read_bytes().count(b" rw-s ")]


def line_of(answer: dict[str, Any]) -> bytes:
    return json.dumps(answer, ensure_ascii=False).encode() + b"\n"


def in_a_copy(work: Callable[[], dict[str, Any]], seconds: float, private: list[int]) -> bytes:
    reading, writing = os.pipe()
    if not (copy := os.fork()):
        try:
            os.setsid()
            for descriptor in (reading, *private):
                os.close(descriptor)
            rest = line_of(attempt(work))
            while rest:
                rest = rest[os.write(writing, rest) :]
        finally:
            os._exit(0)
    os.close(writing)
    line, deadline = b"", time.monotonic() + seconds
    while not line.endswith(b"\n"):
        if not select.select([reading], [], [], max(0, deadline - time.monotonic()))[0]:
            line = line_of({"error": f"It did not return within {seconds:g} s."})
        elif more := os.read(reading, 2**16):
            line += more
        else:
            line = line_of({"error": "Its process ended without an answer."})
    os.close(reading)
    for kill in (os.kill, os.killpg):  # With whatever it left running.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(copy, signal.SIGKILL)
    os.waitpid(copy, 0)
    return line


def main() -> None:
    # The generated code gets streams of its own, so that a print cannot spoil an answer.
    calls, answers = os.fdopen(os.dup(0), "rb", buffering=0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def say(line: bytes) -> None:
        answers.write(line)
        answers.flush()

    job = json.loads(calls.readline())
    timed = job["seconds"] is not None
    if timed:
        before = shareable()
        signal.alarm(job["load_seconds"])
    loaded = attempt(lambda: load(job["name"]))
    if timed:
        signal.alarm(0)
        if "interface" in loaded and shareable() != before:
            loaded = {"alone": True}
    interface = loaded.pop("interface", None)
    say(line_of(loaded))
    gc.freeze()  # Or a collection in a copy would touch, and so duplicate, every page.
    for line in calls.read().splitlines() if interface else ():

        def work(line: bytes = line) -> dict[str, Any]:
            return call(interface, json.loads(line), job["most_bytes"])

        private = [calls.fileno(), answers.fileno()]
        say(in_a_copy(work, job["seconds"], private) if timed else line_of(attempt(work)))
    os._exit(0)  # Without waiting for threads that the code left behind.


if __name__ == "__main__":
    main()
