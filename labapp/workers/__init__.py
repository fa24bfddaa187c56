"""Celery workers, their queue, and the lease under which they work on a run."""
