from typing import Any

from django.db import migrations


def link_by_name(apps: Any, _: object) -> None:
    for repository in apps.get_model("catalog", "Repository").objects.all():
        runs = apps.get_model("runs", "Run").objects
        for run_id, document in list(runs.values_list("id", "protocol__document")):
            if (document["baseline"] or {}).get("repo") == repository.name:
                runs.filter(id=run_id).update(repository=repository)


class Migration(migrations.Migration):
    dependencies = [("runs", "0002_repository")]

    operations = [migrations.RunPython(link_by_name, migrations.RunPython.noop)]
