"""Installed outside the checkout, Assay has all that it needs to serve pages and run a protocol."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

from tests.support.services import UV, needs

ROOT = Path(__file__).parent.parent


def image_files(folder):
    """A copy of what .dockerignore lets in. It leaves out everything, and then lists exceptions."""
    everything, *kept, caches = (ROOT / ".dockerignore").read_text().split()
    assert (everything, caches, {line[0] for line in kept}) == ("*", "**/__pycache__", {"!"})
    folder.mkdir()
    for name in (line[1:] for line in kept):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=lambda *_: ["__pycache__"])
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def wheel(folder):
    # From the Docker image's files, and through the source distribution, as a release is built.
    source = image_files(folder / "source")
    subprocess.run([UV, "build", "--quiet", "--out-dir", folder / "dist", source], check=True)
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    needs((ROOT / ".git").exists(), "this copy is not a git repository")
    return f"assay-lab @ git+{ROOT.as_uri()}"


def test_an_installed_copy_serves_and_runs(tmp_path, provider):
    needs(UV, "uv is not installed")
    locked, venv = tmp_path / "locked.txt", tmp_path / "venv"
    export = ["export", "--quiet", "--frozen", "--no-hashes", "--no-emit-project", "-o", locked]
    subprocess.run([UV, *export], cwd=ROOT, check=True)
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, venv], check=True)
    install = ["pip", "install", "--quiet", "--python", venv, "--constraint", locked]
    for source in (wheel, git_url):  # In one environment, whose libraries are compiled once.
        (folder := tmp_path / source.__name__).mkdir()
        anew = ["--reinstall-package", "assay-lab", source(folder)]
        subprocess.run([UV, *install, *anew], cwd=folder, check=True)
        subprocess.run([venv / "bin/python", "-Ic", "from assay import run"], check=True)
        serves_and_runs(venv / "bin/assay", folder, provider)


def serves_and_runs(program, folder, provider):
    services = {"ASSAY_HOME": str(folder / "home"), "DATABASE_URL": "", "REDIS_URL": ""}
    env = os.environ | services | {"PYTHONDONTWRITEBYTECODE": ""}
    outside = {"cwd": folder, "env": env, "text": True}

    def assay(*arguments):
        return subprocess.check_output([program, *arguments], **outside)

    def script(seen):
        if seen.shape:
            return '{"when": "you have read it twice", "then": "billing"}'
        return queues[seen.last] if "read it twice" in seen.system else "billing"

    provider.script = script
    assay("init")
    queues = dict(csv.reader((outside["cwd"] / "tickets.csv").read_text().splitlines()))
    assay("model", "add", "small", "--base-url", provider.url, "--model", "scripted")
    assert json.loads(assay("run", "protocol.yaml", "--json"))["verdict"] == "keep"

    serve = [program, "serve", "--port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, **outside) as server:
        try:
            site = next(m[1] for line in server.stderr if (m := re.search(r"is at (\S+)/", line)))
            assert b"Sign in" in urlopen(f"{site}/").read()
            for file in ("assay.css", "admin/css/base.css"):
                assert urlopen(f"{site}/static/{file}").headers.get_content_type() == "text/css"
        finally:
            server.terminate()
    assert server.returncode == 0
