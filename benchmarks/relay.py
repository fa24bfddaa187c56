"""A relay before the model servers that keeps each reply, so that any optimiser can be resumed.

A search that starts again gets its earlier replies from the disk. At temperature 0 the searches
also share replies, so all of them see the same baseline. Each still counts every call it makes.
"""

import json
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError

from benchmarks.serving import fetch
from methods.core.canonical import derive_seed, digest


class Server(ThreadingHTTPServer):
    request_queue_size = 1024  # At the usual 5, searches that run side by side lose calls.


@contextmanager
def relay(upstreams, folder):
    """Yields an address. Below it, `/SEARCH/ROLE` stands for the server of that role."""
    folder.mkdir(parents=True, exist_ok=True)
    asked = Counter()

    def reply_to(search, role, request):
        request["model"] = role
        request.pop("seed", None)
        if request.get("temperature") == 0:
            request["temperature"] = 0  # Not 0.0, which has another digest.
        else:  # Asking again must draw again.
            asked[key := digest([search, request])] += 1
            request["seed"] = derive_seed(asked[key], key) % 2**31
        if not (saved := folder / digest(request)).exists():
            partial = saved.with_suffix(f".{threading.get_ident()}")
            partial.write_text(fetch(f"{upstreams[role]}/chat/completions", request))
            partial.replace(saved)
        return saved.read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            search, role = self.path.split("/")[1:3]
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            try:
                status, body = 200, reply_to(search, role, request)
            except HTTPError as error:
                status, body = error.code, error.read()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
