"""What a notebook hands over: DataFrames, and async clients that belong to its loop."""

import asyncio
import json

import numpy as np
import pandas as pd
import pytest

import assay
from labapp.embedded.protocol import write_protocol
from labapp.runs.models import Run
from methods.core.function_results import as_reply
from tests.assay.test_python import protocol, shout

DAY = "2025-03-02"


def cells(table):
    written = write_protocol({"data": {"heldout": table}})
    [lines] = written.sources.given.values()
    return [json.loads(line)["x"] for line in lines.splitlines()]


@pytest.mark.parametrize(
    ("column", "right"),
    [
        (pd.Series([1, None]), [1, None]),
        (pd.Series([1, 2.5, None]), [1.0, 2.5, None]),
        (pd.Series([2**60 + 1, None], dtype="Int64"), [2**60 + 1, None]),
        (pd.Series([1e300, 1]), [1e300, 1.0]),
        *((pd.Series([0.1, None], dtype=each), [0.1, None]) for each in ("float32", "Float32")),
        (pd.to_datetime([DAY, None]), [DAY, None]),
        (
            pd.to_datetime([f"{DAY} 00:00", f"{DAY} 09:30", None]),
            [f"{DAY}T00:00:00", f"{DAY}T09:30:00", None],
        ),
        (pd.Series(["a", None], dtype="category"), ["a", None]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series([np.array(["a", "b"]), None]), [["a", "b"], None]),
    ],
)
def test_a_column_reads_as_its_author_meant(column, right):
    assert repr(cells(pd.DataFrame({"x": column}))) == repr(right)


def test_every_kind_of_missing_value_is_an_empty_cell():
    missing = [pd.NaT, pd.NA, np.nan, np.float32("nan"), np.datetime64("NaT", "ns")]
    assert cells([{"x": each} for each in missing]) == [None] * 5


def test_a_column_is_never_lost_to_another_of_its_name():
    with pytest.raises(assay.AssayError, match="two columns named 'x'"):
        cells(pd.DataFrame([[1, 2]], columns=["x", "x"]))


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        (pd.DataFrame({"n": [1, None]}), '[{"n": 1}, {"n": null}]'),
        (pd.Timestamp(DAY), DAY),
        (np.datetime64(DAY, "ns"), DAY),
        ({"when": pd.NaT}, '{"when": null}'),
    ],
)
def test_a_result_is_written_as_a_cell_is(result, answer):
    assert as_reply(result)["answer"] == answer


def test_a_lock_from_an_earlier_cell_works_under_arun_which_run_points_to(database):
    async def notebook():
        lock = asyncio.Lock()

        async def target(input, files):
            async with lock:
                await asyncio.sleep(0.001)
                return shout(input, files)

        async def scorer(answer, expected):
            return asyncio.get_running_loop() is loop and answer == expected

        loop = asyncio.get_running_loop()
        await asyncio.gather(*(target("a", {"prompt": ""}) for _ in range(2)))
        return await assay.arun(protocol(target, scorer=scorer))

    async def with_a_future_of_its_own():
        ready = asyncio.get_running_loop().create_future()

        async def target(input, files):
            return await ready

        return assay.run(protocol(target))

    run = asyncio.run(notebook())
    assert (run.verdict, run.confirmation.difference) == ("keep", 1)
    paused = asyncio.run(with_a_future_of_its_own())
    assert "await assay.arun" in paused.reason and 'return ""' not in paused.reason


def test_cancelling_arun_pauses_the_run(database):
    async def cell():
        async def target(input, files):
            if not running.cancelling():
                running.cancel()
            await asyncio.sleep(0.1)
            return input

        await (running := asyncio.create_task(assay.arun(protocol(target), concurrency=1)))

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cell())
    run = Run.objects.get()
    assert run.status == "paused" and {call.state for call in run.calls.all()} == {"measured"}
