"""The pages and the export of runs that rewrite questions."""

COMMANDS = {
    "rewrites": "Export a run's rewrites as chat fine-tuning JSONL.",
}
