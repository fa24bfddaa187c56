"""The sweeper: whatever a lost message or a dead process left undone gets done."""

from labapp.approvals.applying import finish_interrupted
from labapp.runs.models import EXPIRED, Run, Status
from labapp.workers.lease import acquire
from labapp.workers.queue import free_places, waiting, wake_a_worker

MOST_STALLS = 3


def sweep() -> None:
    for run in Run.objects.filter(EXPIRED, stalls__gte=MOST_STALLS):
        if run.steps.count() == run.steps_at_last_lease and (lease := acquire(run.id, EXPIRED)):
            reason = f"Its worker died {run.stalls + 1} times in a row without finishing a step."
            lease.release(Status.FAILED, reason)
    for _ in range(min(waiting().count(), free_places())):
        if not wake_a_worker():
            break
    finish_interrupted()
