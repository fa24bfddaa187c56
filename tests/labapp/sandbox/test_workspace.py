import pytest

from labapp.sandbox.layout import Mount
from methods.core.errors import AssayError
from methods.core.sandbox import Command
from methods.core.workspace import Workspace
from tests.labapp.sandbox.support import Blobs, python


def test_changes_are_reported_by_hash_even_when_the_bytes_are_the_same():
    blobs = Blobs()
    before = blobs.workspace(dict.fromkeys(("same", "read", "edited", "gone", "tool"), b"1\n"))
    script = "echo 1 > same; cat read; echo 2 > edited; rm gone; chmod +x tool; mkdir -p a/b"
    result = blobs.run(Command(["sh", "-c", script], before))
    assert (sorted(result.written), result.deleted) == (["edited", "same"], ("gone",))
    after = result.applied_to(before)
    assert after.read(blobs.get) == {
        "edited": b"2\n",
        **dict.fromkeys(["read", "same", "tool"], b"1\n"),
    }
    again = blobs.run(Command(["sh", "-c", "test -x tool && test -d a/b"], after))
    assert again.succeeded and again.applied_to(after) == after


def test_changes_outside_the_writable_folders_are_not_kept():
    blobs = Blobs()
    before = blobs.workspace({"task": b"t", "data": b"d", "out/old": b"o"})
    script = "echo x > task; rm data out/old; echo x > outer; echo x > out/new"
    result = blobs.run(Command(["sh", "-c", script], before, writable=["out"]))
    assert result.applied_to(before).read(blobs.get) == {
        "task": b"t",
        "data": b"d",
        "out/new": b"x\n",
    }
    assert sorted(result.ignored) == ["data", "outer", "task"]


def test_a_file_and_a_folder_may_change_places():
    blobs = Blobs()
    before = blobs.workspace({"a": b"", "b/c": b""})
    result = blobs.run(Command(["sh", "-c", "rm -r a b; mkdir a; touch a/c b"], before))
    assert sorted(result.applied_to(before).files) == ["a/c", "b"]


def test_odd_names_and_closed_files_do_not_stop_the_reading():
    result = python(
        "import os; open(b'\\xff', 'w'); open('a\\nb', 'w'); os.makedirs('/'.join('d' * 60))\n"
        "os.mkdir('shut'); open('shut/é', 'w'); os.chmod('shut/é', 0); os.chmod('shut', 0)"
    )
    assert list(result.written) == ["shut/é"]
    assert len(result.ignored) == 3


def test_a_mounted_program_gets_arguments_and_input_as_they_are(tmp_path):
    (tmp_path / "tools").mkdir()
    tool = tmp_path / "tools/tool"
    tool.write_text('#!/bin/sh\necho "$1" "$NAME"; cat; echo oh > /dev/stderr; exit 3\n')
    tool.chmod(0o755)
    command = Command(["tool", "$(x); y"], env={"NAME": "n"}, stdin=b"fed")
    result = Blobs().run(command, [Mount(tool.parent, "/opt/t", "/opt/t")])
    assert (result.stdout, result.stderr, result.exit_code) == ("$(x); y n\nfed", "oh\n", 3)


@pytest.mark.parametrize("argv", [["absent"], ["python", "a\0b"], ["python", "x" * 10**6]])
def test_a_command_that_cannot_start_says_so(argv):
    result = Blobs().run(Command(argv))
    assert result.exit_code == 127 and "cannot start" in result.stderr


@pytest.mark.parametrize("path", ["../x", "/x", "a//b", "a\0", "", "file/x", "folder"])
def test_a_workspace_refuses_a_path_that_no_folder_could_hold(path):
    with pytest.raises(AssayError):
        Workspace({"file": "0", "folder/x": "0"}).with_hashes({path: "0"})
