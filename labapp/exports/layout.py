"""What an export holds, and the limits on reading one."""

from labapp.evidence.manifest import COLUMNS, STEP_COLUMNS

FORMAT = 1
INDEX, RUN, PROTOCOL, REPORT = "index.json", "run.json", "protocol.json", "report.html"
EVIDENCE = "evidence.json"
BLOB_FOLDERS = ("cases/", "artifacts/")

RUN_FIELDS = (
    *("id", "protocol_id", "verdict", "reason", "confirmation", "candidate", "metrics"),
    *("settled_usage", "evidence_sha256"),
)
TABLES = {
    "steps.jsonl": ("steps", STEP_COLUMNS),
    "requests.jsonl": ("turns", ("sha256", "previous", "content")),
    "calls.jsonl": ("calls", COLUMNS["calls"]),
    "trials.jsonl": ("trials", COLUMNS["trials"]),
    "candidates.jsonl": ("candidates", COLUMNS["candidates"]),
    "ledger.jsonl": ("claims", COLUMNS["claims"]),
    "blobs.jsonl": ("blobs", ("sha256",)),
}
"""By file: the run's relation that fills it, and the columns of each line."""

MOST_FILES = 200_000
MOST_BYTES = 4 * 10**9
MOST_FILE_BYTES = 512 * 10**6
"""Of a file that is read whole, which all but the tables are."""
MOST_LINE_BYTES = 64 * 10**6
