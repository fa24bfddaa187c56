"""Throwaway PostgreSQL, Redis and S3 servers on free loopback ports.

`python -m tests.support.servers COMMAND...` runs a command with PostgreSQL and Redis named in
ASSAY_TEST_DATABASE_URL and ASSAY_TEST_REDIS_URL.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from labapp.base.process import free_port


class Server:
    stop_signal = signal.SIGKILL
    user = None
    environment = {}

    def __init__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="assay-server-"))
        if self.user:
            shutil.chown(self.folder, self.user)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(),
                cwd=self.folder,
                env=os.environ | self.environment,
                user=self.user,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + 60
        while not self.ready():
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def ready(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0


class Redis(Server):
    """Keeps nothing on disk, so a restart empties it."""

    program = shutil.which("redis-server")

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]


class Postgres(Server):
    # Debian keeps the server's programs off the PATH.
    program = shutil.which("initdb") or max(
        map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None
    )
    stop_signal = signal.SIGQUIT  # As in a crash: the next start recovers from the log.
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.

    def __init__(self, durable=True):
        super().__init__()
        self.durable, self.url = durable, self.url_of("postgres")
        init = [self.program, "-D", "data", "-U", "assay", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(init, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def url_of(self, database):
        return f"postgres://assay@127.0.0.1:{self.port}/{database}"

    def tool(self, name, *arguments):
        """The command line of one of its programs, pointed at this server."""
        program = Path(self.program).resolve().with_name(name)
        return [program, "-h", "127.0.0.1", "-p", str(self.port), *arguments]

    def command(self):
        return self.tool("postgres", "-D", "data", "-k", "", *([] if self.durable else ["-F"]))

    def ready(self):
        return subprocess.run(self.tool("pg_isready", "-q", "-U", "assay")).returncode == 0


class SeaweedS3(Server):
    """One process of SeaweedFS. It takes its one account from the variables that clients use."""

    program = shutil.which("weed")

    @property
    def environment(self):
        keys = {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": "only for tests"}
        place = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}", "AWS_REGION": "us-east-1"}
        return keys | place | {"ASSAY_ARTIFACTS": "s3://assay/team"}

    def command(self):
        parts = ("master", "volume", "filer")
        ports = [f"-{part}.port{kind}={free_port()}" for part in parts for kind in ("", ".grpc")]
        s3 = ["-s3", f"-s3.port={self.port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0"]
        local = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        return [
            self.program,
            "server",
            "-dir=.",
            "-master.volumeSizeLimitMB=8",
            *local,
            *ports,
            *s3,
        ]


if __name__ == "__main__":
    with Postgres(durable=False) as postgres, Redis() as redis:
        urls = {"ASSAY_TEST_DATABASE_URL": postgres.url, "ASSAY_TEST_REDIS_URL": redis.url}
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | urls).returncode)
