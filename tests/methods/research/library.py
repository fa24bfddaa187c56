"""A mock of OpenAlex and Crossref on loopback, with replies in their documented shapes."""

import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

OPENALEX = {
    "meta": {"count": 2, "page": 1, "per_page": 10},
    "results": [
        {
            "doi": "https://doi.org/10.5555/RK",
            "title": "On <i>Runge-Kutta</i> steps",
            "publication_year": 1901,
            "authorships": [{"author": {"display_name": "A. Example"}}, {"author": None}],
            "abstract_inverted_index": {"order": [1, 3], "Fourth": [0], "is": [2]},
        },
        dict.fromkeys(("doi", "publication_year", "authorships", "abstract_inverted_index"))
        | {"title": "A note with no DOI"},
    ],
}
CROSSREF = {
    "status": "ok",
    "message": {
        "total-results": 2,
        "items": [
            {"DOI": "10.5555/rk", "title": ["On Runge-Kutta steps"]},
            {
                "DOI": "10.5555/euler",
                "title": ["Euler &amp; others"],
                "issued": {"date-parts": [[None]]},
                "author": [{"family": "Sample"}, {"name": "A Consortium"}],
                "abstract": "<jats:p>First order for h &lt; 1.</jats:p>",
            },
        ],
    },
}
FAST = {"X-Rate-Limit-Limit": "50", "X-Rate-Limit-Interval": "1s"}


@dataclass
class Asked:
    service: str
    parameters: dict
    at: float


class Library:
    def __init__(self):
        self.asked = []
        self.next = {"openalex": [], "crossref": []}
        """Replies to give first, each a status, a body and headers."""
        library = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                service = url.path.removeprefix("/").removesuffix("/works")
                library.asked.append(Asked(service, dict(parse_qsl(url.query)), time.monotonic()))
                usual = (200, OPENALEX, {}) if service == "openalex" else (200, CROSSREF, FAST)
                status, body, headers = (library.next[service] or [usual]).pop(0)
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def of(self, service):
        return [asked for asked in self.asked if asked.service == service]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
