"""Installed outside the checkout, Assay has all that it needs to serve pages and run a protocol."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.support.services import UV, needs

ROOT = Path(__file__).parent.parent


def wheel(folder):
    # Through the source distribution, as a release is built.
    subprocess.run([UV, "build", "--quiet", "--out-dir", folder / "dist", ROOT], check=True)
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    needs((ROOT / ".git").exists(), "this copy is not a git repository")
    return f"assay-lab @ git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_serves_and_runs(tmp_path, provider, source):
    needs(UV, "uv is not installed")
    locked = tmp_path / "locked.txt"
    export = ["export", "--quiet", "--frozen", "--no-hashes", "--no-emit-project", "-o", locked]
    subprocess.run([UV, *export], cwd=ROOT, check=True)
    subprocess.run(
        [UV, "venv", "--quiet", "--python", sys.executable, tmp_path / "venv"], check=True
    )
    install = ["pip", "install", "--quiet", "--python", tmp_path / "venv", "--constraint", locked]
    subprocess.run([UV, *install, source(tmp_path)], cwd=tmp_path, check=True)

    services = {"ASSAY_HOME": str(tmp_path / "home"), "DATABASE_URL": "", "REDIS_URL": ""}
    env = os.environ | services | {"PYTHONDONTWRITEBYTECODE": ""}
    outside = {"cwd": tmp_path, "env": env, "text": True}

    def assay(*arguments):
        return subprocess.check_output([tmp_path / "venv/bin/assay", *arguments], **outside)

    provider.script = lambda seen: seen.body["messages"][-2]["content"]
    assay("init")
    assay("model", "add", "small", "--base-url", provider.url, "--model", "scripted")
    assert json.loads(assay("run", "protocol.yaml", "--json"))["verdict"] == "keep"

    serve = [tmp_path / "venv/bin/assay", "serve", "--port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, **outside) as server:
        try:
            site = next(m[1] for line in server.stderr if (m := re.search(r"is at (\S+)/", line)))
            assert b"Sign in" in urlopen(f"{site}/").read()
            for file in ("assay.css", "admin/css/base.css"):
                assert urlopen(f"{site}/static/{file}").headers.get_content_type() == "text/css"
        finally:
            server.terminate()
    assert server.returncode == 0
