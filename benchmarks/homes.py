"""An installation of Assay for one benchmark run, which goes on where it was interrupted."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

LEASE_SECONDS = 30
SETTINGS = ["--concurrency", 8, "--timeout", 1800, "--max-output-tokens", 700, "--no-tools"]


@dataclass
class Home:
    folder: Path

    def python(self, *arguments, check=True):
        env = os.environ | {"ASSAY_HOME": str(self.folder), "DATABASE_URL": "", "ASSAY_SERVER": ""}
        env["ASSAY_LEASE_SECONDS"] = str(LEASE_SECONDS)
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=env, stdout=subprocess.PIPE, check=check).stdout.decode()

    def assay(self, *arguments, check=True):
        return self.python("-m", "labapp", *arguments, check=check)

    def finish(self, protocol, urls):
        """The id of the finished run. `urls` has the address of each model, by its name."""
        known = self.assay("model", "list")
        for name, url in urls.items():
            verb = "edit" if name in known else "add"
            self.assay("model", verb, name, "--base-url", url, "--model", name, *SETTINGS)
        # It pauses once if the baseline's first replies are cut off, which here are simply wrong.
        for _ in range(4):
            latest, *_ = json.loads(self.assay("runs", "--json")) or [{}]
            if latest.get("status") == "finished":
                return latest["id"]
            if latest.get("status") == "running":  # It was killed, and still holds its lease.
                time.sleep(LEASE_SECONDS)
            how = ["resume", latest["id"]] if latest else ["run", protocol]
            self.assay(*how, check=False)  # Its exit code is the verdict.
        raise RuntimeError(f"The run in {self.folder} does not finish: {latest}")
