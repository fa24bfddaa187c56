"""What granite-3.3-2b-instruct (Q4_0) really replied, on the tasks in examples/."""

import json
from pathlib import Path


def recorded(name):
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text())
