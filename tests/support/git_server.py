"""A real git server on loopback, `git http-backend`, that wants a token and protects main.

Beside it stands a scripted pull request API, which answers as GitHub and GitLab document.
"""

import base64
import json
import os
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import pytest

from labapp.catalog.models import Repository

TOKEN, VARIABLE = "the-servers-own-t0ken", "GIT_SERVER_TOKEN"
GITHUB, GITLAB = "/api/v3/repos/team/app/pulls", "/api/v4/projects/team%2Fapp/merge_requests"
PROTECTION = """#!/bin/sh
[ "$1" = refs/heads/main ] && [ -n "$REMOTE_USER" ] && echo "main is protected" && exit 1
exit 0
"""


@pytest.fixture
def git_server(project, monkeypatch, settings):
    """It has the project's repository, and the project's folder is a colleague's clone of it."""
    monkeypatch.setenv(VARIABLE, TOKEN)
    monkeypatch.setenv("ASSAY_OFFLINE", "0")
    settings.OFFLINE = False
    server = GitServer(project)
    yield server
    server.http.shutdown()
    server.http.server_close()


class GitServer:
    def __init__(self, project):
        self.project, self.root = project, project.folder / "server"
        self.bare = self.root / "team" / "app.git"
        project.git("clone", "--bare", "--template=", ".", self.bare)
        project.write({"hooks/update": PROTECTION}, self.bare)
        (self.bare / "hooks/update").chmod(0o755)
        # The colleague goes by the folder, and so may push to main, as a merge button does.
        project.git("remote", "add", "--fetch", "origin", self.bare)
        project.git("branch", "--set-upstream-to=origin/main")
        self.requests, self.git_is_down, self.api_is_down = [], False, False
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.http.owner = self
        self.site = f"http://127.0.0.1:{self.http.server_port}"
        self.url = f"{self.site}/team/app.git"
        Thread(target=self.http.serve_forever, args=[0.02]).start()

    def register(self, host=""):
        """Make `app` the repository on this server, in place of the work tree."""
        Repository.objects.update(path="", url=self.url, token_env=VARIABLE, host=host)

    def git(self, *arguments):
        return self.project.git("--git-dir", self.bare, *arguments)

    def read(self, path, branch="main"):
        return self.git("show", f"{branch}:{path}")

    def push(self, files, branch="main"):
        """A colleague's commit, on top of that branch or, if it is new, of main."""
        self._check_out(branch)
        self.project.commit(files)
        self.project.git("push", "origin", f"HEAD:refs/heads/{branch}")

    def merge(self, branch, how="merge"):
        """As a host's button does, by `merge`, `squash` or `rebase`. It deletes the branch."""
        git, theirs = self.project.git, f"origin/{branch}"
        self._check_out("main")
        if how == "rebase":
            git("cherry-pick", theirs)
        else:
            git("merge", "--no-commit", "--squash" if how == "squash" else "--no-ff", theirs)
            git("commit", "-m", "Take a branch in")
        git("push", "origin", "HEAD:main", f":{branch}")
        self.set_state(branch, "merged")

    def set_state(self, branch, state):
        for request in self.requests:
            if request["branch"] == branch:
                request["state"] = state

    def _check_out(self, branch):
        self.project.git("fetch", "--prune")
        is_pushed = self.project.git("branch", "--remotes", "--list", f"origin/{branch}")
        self.project.git("checkout", "--detach", f"origin/{branch if is_pushed else 'main'}")

    def api(self, path, query, sent):
        hub = path.startswith(GITHUB)
        if not hub and not path.startswith(GITLAB):
            return 404, {"message": "Not Found"}
        shown = self._as_github if hub else self._as_gitlab
        if number := path.removeprefix(GITHUB if hub else GITLAB).strip("/"):
            return 200, shown(self.requests[int(number) - 1])
        names = (
            ("head", "base", "body") if hub else ("source_branch", "target_branch", "description")
        )
        is_open = {each["branch"]: each for each in self.requests if each["state"] == "open"}
        if sent is None:
            assert query["state"] == ("open" if hub else "opened")
            owner = "team:" if hub else ""
            return 200, [shown(r) for b, r in is_open.items() if owner + b == query[names[0]]]
        branch, base, body = (sent[name] for name in names)
        if branch in is_open or not self.git("branch", "--list", branch):
            return 422 if hub else 409, {"message": "Validation Failed"}
        made = {"branch": branch, "base": base, "title": sent["title"], "body": body}
        self.requests.append(made | {"state": "open", "number": len(self.requests) + 1})
        return 201, shown(self.requests[-1])

    def _as_github(self, request):
        return {
            "id": 1000 + request["number"],
            "number": request["number"],
            "html_url": f"{self.site}/team/app/pull/{request['number']}",
            "state": "open" if request["state"] == "open" else "closed",
            "merged_at": "2026-01-26T19:01:12Z" if request["state"] == "merged" else None,
        }

    def _as_gitlab(self, request):
        return {
            "id": 1000 + request["number"],
            "iid": request["number"],
            "web_url": f"{self.site}/team/app/-/merge_requests/{request['number']}",
            "state": "opened" if request["state"] == "open" else request["state"],
        }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server.owner, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind, _, given = self.headers.get("Authorization", "").partition(" ")
        if url.path.startswith("/api/"):
            if server.api_is_down or (kind, given) != ("Bearer", TOKEN):
                status, reply = 503 if server.api_is_down else 401, {"message": "Not now"}
            else:
                sent = json.loads(body) if body else None
                status, reply = server.api(url.path, dict(parse_qsl(url.query)), sent)
            self._answer(status, {"Content-Type": "application/json"}, json.dumps(reply).encode())
        elif server.git_is_down:
            self._answer(503, {})
        elif kind != "Basic" or base64.b64decode(given).decode().partition(":")[2] != TOKEN:
            self._answer(401, {"WWW-Authenticate": 'Basic realm="git"'})
        else:
            self._backend(url, body)

    do_POST = do_GET

    def _backend(self, url, body):
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.owner.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "assay",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._answer(int(headers.pop("Status", "200")[:3]), headers, content)

    def _answer(self, status, headers, content=b""):
        self.send_response(status)
        # Unless it is told, git may send its next request just as the connection is closed.
        ending = {"Content-Length": len(content), "Connection": "close"}
        for name, value in (headers | ending).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
