"""The Celery app. The database is the truth, and a message is only a wake-up."""

import ssl
from urllib.parse import urlsplit

from celery import Celery
from django.conf import settings
from kombu.exceptions import OperationalError

app = Celery("assay", include=["labapp.workers.tasks"])
app.conf.update(
    task_default_queue="assay",
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
)

if settings.REDIS_URL:
    app.conf.broker_url = settings.REDIS_URL
    if urlsplit(settings.REDIS_URL).scheme == "rediss":  # Celery would accept any certificate.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    # One try at sending, since a page may be waiting and the sweeper sends again.
    app.conf.broker_transport_options = {
        "max_retries": 0,
        "socket_timeout": 5,
        "socket_connect_timeout": 5,
    }
else:
    messages = settings.HOME / "broker" / "messages"
    messages.mkdir(parents=True, exist_ok=True)
    app.conf.broker_url = "filesystem://localhost"
    app.conf.broker_transport = "labapp.workers.broker:Transport"
    app.conf.broker_transport_options = {
        "data_folder_in": str(messages),
        "data_folder_out": str(messages),
        "control_folder": str(messages.parent / "control"),
        "polling_interval": 0.1,
    }


def broker_problem() -> str:
    """Why the broker cannot be reached. Empty if it can."""
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0, timeout=5)
    except (OperationalError, OSError) as error:
        return str(error) or type(error).__name__
    return ""
