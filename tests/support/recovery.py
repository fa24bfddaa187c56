"""Stopping things at a chosen moment."""

import asyncio
import itertools
import os
import signal
import threading
import traceback

from django.db import connections

from labapp.catalog.git import Git


def hold_after(provider, answered):
    """Answer that many calls, and keep later ones in flight until the event is set."""
    release, start, usual = threading.Event(), len(provider.requests), provider.script

    async def script(seen):
        if next(n for n, each in enumerate(provider.requests) if each is seen) >= start + answered:
            while not release.is_set():
                await asyncio.sleep(0.01)
        return usual(seen)

    provider.script = script
    return release


def killed_after(commands, work):
    """Work in a process that is killed after so many git commands. False if it ended first."""
    connections.close_all()
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL), "the work failed"
        return code != 0
    run, counted, code = Git.run, itertools.count(1), 1

    def dying(*arguments, **options):
        output = run(*arguments, **options)
        if next(counted) == commands:
            os.kill(os.getpid(), signal.SIGKILL)
        return output

    try:
        Git.run = dying
        work()
        code = 0
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(code)
