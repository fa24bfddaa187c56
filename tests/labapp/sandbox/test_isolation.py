"""The real sandbox, tried on files and servers that these tests set up."""

import os
import socket

import pytest
from django.conf import settings

from labapp.base.artifacts import store
from labapp.sandbox.layout import CHECKOUT, Mount
from methods.core.sandbox import Command
from tests.labapp.sandbox.support import Blobs, python

READABLE = "import os, sys; print([path for path in sys.argv[1:] if os.path.lexists(path)])"


def test_a_planted_key_is_in_no_environment_that_code_can_read(monkeypatch):
    monkeypatch.setenv("PLANTED_KEY", "sk-planted-0123456789")
    result = Blobs().run(Command(["sh", "-c", "env; cat /proc/[0-9]*/environ /proc/*/cmdline"]))
    assert "PATH=" in result.stdout
    assert "planted" not in result.stdout.lower()


def test_the_database_the_answers_and_the_checkout_are_not_there(database, tmp_path):
    sha = store.put(b"held-out answers")
    (tmp_path / "key").write_text("planted")
    answers = settings.HOME / "artifacts" / sha[:2] / sha
    private = [settings.HOME, answers, tmp_path / "key", CHECKOUT / "manage.py"]
    private += settings.HOME.glob("*.sqlite3")
    assert all(path.exists() for path in private)
    assert python(READABLE, *private, "/workspace").stdout == "['/workspace']\n"


def test_assay_home_is_covered_even_inside_a_mounted_folder(tmp_path, settings):
    settings.HOME = tmp_path / "tools/home"
    settings.HOME.mkdir(parents=True)
    (settings.HOME / "secret-key").write_text("planted")
    (tmp_path / "tools/tool").write_text("")
    command = Command(["python", "-c", READABLE, "/opt/t/home/secret-key", "/opt/t/tool"])
    result = Blobs().run(command, [Mount(tmp_path / "tools", "/opt/t")])
    assert result.stdout == "['/opt/t/tool']\n"


def test_a_server_on_loopback_cannot_be_reached():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        result = python(f"import socket; socket.create_connection({address}, 5)")
        assert "ConnectionRefusedError" in result.stderr
        socket.create_connection(address).close()


def test_nothing_outside_the_workspace_can_be_written(tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    tools.chmod(0o777)
    blobs = Blobs()
    script = 'for path; do if echo x > "$path"; then echo "$path"; fi; done'
    paths = ["/new", "/opt/t/new", "/inputs/given", "/dev/new", str(tmp_path / "new"), "kept"]
    command = Command(["sh", "-c", script, "sh", *paths], inputs=blobs.workspace({"given": b""}))
    assert blobs.run(command, [Mount(tools, "/opt/t")]).stdout == "kept\n"
    assert list(tmp_path.rglob("*")) == [tools]


def test_links_and_special_files_are_neither_followed_nor_opened(tmp_path):
    (tmp_path / "key").write_text("planted")
    blobs = Blobs()
    before = blobs.workspace({"was/a-file": b"old"})
    script = (
        f"ln -s {tmp_path}/key file; ln -s {tmp_path} folder; mkfifo pipe;"
        f"rm -r was; ln -s {tmp_path} was; echo real > real"
    )
    result = blobs.run(Command(["sh", "-c", script], before))
    assert result.ignored == ("file", "folder", "pipe", "was")
    assert list(result.applied_to(before).files) == ["real"]
    assert b"planted" not in blobs.values()


def test_it_sees_only_its_own_processes_and_is_not_root():
    code = "import os; print(sorted(p for p in os.listdir('/proc') if p.isdigit()), os.getuid())"
    assert python(code).stdout == f"['1', '2'] {os.getuid() or 65534}\n"


def test_it_cannot_make_a_namespace_or_memory_that_is_not_counted():
    code = (
        "import ctypes; libc = ctypes.CDLL(None)\n"
        "print(libc.unshare(0x10000000), libc.memfd_create(b'x', 0), libc.shmget(0, 4096, 0o1600))"
    )
    assert python(code).stdout == "-1 -1 -1\n"


def test_a_read_only_command_can_write_nowhere():
    blobs = Blobs()
    script = "cat a; for p in a b /tmp/b /dev/shm/b; do echo x > $p && echo $p; done"
    result = blobs.run(Command(["sh", "-c", script], blobs.workspace({"a": b"A"}), writable=()))
    assert (result.stdout, result.written) == ("A", {})


@pytest.mark.parametrize("package", ["numpy", "scipy", "pandas", "matplotlib"])
def test_the_installed_numerical_packages_are_there(package):
    pytest.importorskip(package)
    assert python(f"import {package}").succeeded
