from typing import Any

from django.db import migrations

from methods.core.errors import AssayError
from methods.core.settings import read_yaml


def link_by_name_and_time(apps: Any, _: object) -> None:
    """A name alone meant the version that was newest when the run was made."""
    runs, versions = apps.get_model("runs", "Run").objects, apps.get_model("datasets", "Version")
    for run_id, source, created in list(runs.values_list("id", "source", "created")):
        try:
            written = read_yaml(source, "The protocol")["data"]["dataset"]
        except (AssayError, KeyError, TypeError):
            continue
        if written:
            name, _, sha = str(written).partition("@")
            then = versions.objects.filter(name=name, sha256__startswith=sha, created__lte=created)
            runs.filter(id=run_id).update(dataset=then.order_by("created").last())


class Migration(migrations.Migration):
    dependencies = [("runs", "0005_datasets_and_search")]

    operations = [migrations.RunPython(link_by_name_and_time, migrations.RunPython.noop)]
