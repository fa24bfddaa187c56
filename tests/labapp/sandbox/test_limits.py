"""Each hog is bounded, so that a broken limit fails its test and harms nothing."""

import pytest

from tests.labapp.sandbox.support import python

MIB = 2**20
HOGS = {
    "an endless loop": ("time", "while True: pass", {"seconds": 0.3}),
    "a sleeper": ("time", "import time; time.sleep(50)", {"seconds": 0.3}),
    "busy children": ("cpu", "import os; os.fork()\nwhile True: pass", {"cpu_seconds": 0.3}),
    "one allocation": ("memory", "bytearray(400 * 2**20)", {"memory_bytes": 64 * MIB}),
    "memory spread over processes": (
        "memory",
        "import os, time; os.fork(); os.fork(); held = b'x' * 40 * 2**20; time.sleep(50)",
        {"memory_bytes": 100 * MIB},
    ),
    "processes": (
        "processes",
        "import os, time\nfor _ in range(200):\n  if not os.fork(): break\ntime.sleep(50)",
        {"processes": 16},
    ),
    "one large file": ("file_size", "open('f', 'wb').write(bytes(2**22))", {"file_bytes": MIB}),
    "many large files": (
        "workspace_size",
        "for n in range(40): open(str(n), 'wb').write(bytes(2**20))",
        {"workspace_bytes": 4 * MIB},
    ),
    "a full /tmp": (
        "workspace_size",
        "open('/tmp/f', 'wb').write(bytes(2**23))",
        {"workspace_bytes": 4 * MIB},
    ),
    "files full of holes": (
        "workspace_size",
        "for n in range(40): open(str(n), 'wb').truncate(2**20)",
        {"workspace_bytes": 4 * MIB},
    ),
    "empty files": ("workspace_size", "for n in range(500): open(str(n), 'w')", {"files": 100}),
}


@pytest.mark.parametrize(("limit", "code", "limits"), HOGS.values(), ids=HOGS)
def test_a_hog_is_stopped_and_its_limit_named(limit, code, limits):
    result = python(code, **limits)
    assert limit in result.limits_hit
    assert not result.succeeded
    assert len(result.written) <= 5


def test_long_output_keeps_its_head_and_its_tail():
    result = python("print('head' + 'x' * 10**6 + 'tail')", output_bytes=100)
    assert result.stdout.startswith("headx") and result.stdout.endswith("xtail\n")
    assert "999,909 bytes left out" in result.stdout
    assert result.limits_hit == ("output",) and result.succeeded


def test_an_endless_flood_is_stopped():
    result = python("import os\nwhile True: os.write(1, bytes(2**20))", output_bytes=100)
    assert (result.limits_hit, result.exit_code) == (("output",), 137)


def test_what_a_command_leaves_running_ends_with_it():
    code = "import os, time\nif not os.fork(): os.setsid(); time.sleep(50); print('late')"
    result = python(code)
    assert (result.exit_code, result.stdout, result.limits_hit) == (0, "", ())
