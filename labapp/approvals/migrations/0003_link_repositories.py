from typing import Any

from django.db import migrations


def link_by_name(apps: Any, _: object) -> None:
    changes = apps.get_model("approvals", "Change").objects
    for repository in apps.get_model("catalog", "Repository").objects.all():
        changes.filter(former_name=repository.name).update(repository=repository)


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0002_repository_and_branches"),
        ("runs", "0003_link_repositories"),
    ]

    operations = [migrations.RunPython(link_by_name, migrations.RunPython.noop)]
