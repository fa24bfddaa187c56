"""Keeps a run's replies for the tests: `python -m tests.methods.real_replies.record RUN > FILE`."""

import json
import os
import sys

import django

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "labapp.settings"
    django.setup()
    from labapp.journal.inspection import step_object
    from labapp.journal.models import Step

    replies = {}
    for step in Step.objects.filter(run_id=sys.argv[1], kind="call").order_by("key"):
        system, user = (turn["content"] for turn in step_object(step)["conversation"])
        replies.setdefault(system, {})[user] = step.result["text"]
    print(json.dumps(replies, indent=1))
