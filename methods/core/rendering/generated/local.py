"""An applied bundle's generated code, in the user's application. This is NOT a sandbox.

It runs in a child process, with the driver and settings under which it was tested, and without
the application's environment variables. It has the application's user's files and network.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from methods.core.bundle import Bundle
from methods.core.chat import Message
from methods.core.rendering.generated.calls import (
    CALL_SECONDS,
    LOAD_SECONDS,
    InterfaceError,
    driver_input,
    read_answers,
)
from methods.core.rendering.generated.interfaces import Interface, artifact_of

Ask = Callable[[list[Message]], str]
Embed = Callable[[list[str]], Sequence[Sequence[float]]]
PASSED_ON = ("PATH", "LD_LIBRARY_PATH", "SYSTEMROOT")


@dataclass(frozen=True)
class Models:
    ask: Ask | None = None
    embed: Embed | None = None


class LocalCode:
    def __init__(self, bundle: Bundle, models: Models) -> None:
        self._models = models
        # A copy, so that a later change to the repository cannot mix two versions.
        self._folder = tempfile.TemporaryDirectory(prefix="assay-")
        for name, data in artifact_of(bundle).items():
            path = Path(self._folder.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)

    def call(self, interface: Interface, values: Mapping[str, str]) -> str:
        env = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        env |= {"PYTHONPATH": str(Path(__file__).parent / "inside"), "PYTHONHASHSEED": "0"}
        failures: list[Exception] = []
        with ExitStack() as stack:
            passed = []
            if self._models.ask or self._models.embed:
                near, far = socket.socketpair()
                passed.append(stack.enter_context(far).fileno())
                env["ASSAY_HELPER_FD"] = str(passed[0])
                threading.Thread(target=self._serve, args=(near, failures), daemon=True).start()
            try:
                done = subprocess.run(
                    [sys.executable, "-B", "-P", "-X", "utf8", "-m", "assay_driver"],
                    input=driver_input(interface, [values], timed=False),
                    capture_output=True,
                    cwd=self._folder.name,
                    env=env,
                    pass_fds=passed,
                    timeout=600 if passed else LOAD_SECONDS + CALL_SECONDS,
                )
            except subprocess.TimeoutExpired as late:
                raise InterfaceError(f"{interface.name} took over {late.timeout:.0f} s.") from None
        if failures:
            raise failures[0]
        death = f"It stopped with exit code {done.returncode}."
        [answer] = read_answers(done.stdout.decode(errors="replace"), 1, death)
        if answer.alone:
            raise InterfaceError(f"{interface.name} calls a model: give open_prompt ask or embed.")
        if answer.error:
            raise InterfaceError(f"{interface.name} failed: {answer.error}")
        return answer.text

    def _serve(self, link: socket.socket, failures: list[Exception]) -> None:
        with link, link.makefile("rb") as requests, suppress(OSError):
            for line in requests:
                try:
                    answer = json.dumps({"result": self._answer(json.loads(line))})
                except Exception as error:
                    failures.append(error)  # The application's own, so it is raised there.
                    return
                link.sendall(answer.encode() + b"\n")

    def _answer(self, request: Mapping[str, list]) -> object:  # type: ignore[type-arg]
        ask, embed = self._models.ask, self._models.embed
        if "messages" in request and ask:
            return ask(request["messages"])
        if "texts" in request and embed:
            return [[float(x) for x in vector] for vector in embed(request["texts"])]
        wanted = "ask" if "messages" in request else "embed"
        raise InterfaceError(f"The generated code calls a model: give open_prompt `{wanted}`.")
