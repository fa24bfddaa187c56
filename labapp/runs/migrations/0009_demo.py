from typing import Any

from django.db import migrations, models


def name_demos(apps: Any, schema_editor: Any) -> None:
    """They had a key such as demo-helpdesk-0."""
    runs = apps.get_model("runs", "Run").objects.using(schema_editor.connection.alias)
    for run_id, key in runs.filter(idempotency_key__regex=r"^demo-[a-z]{1,30}-[0-9]+$").values_list(
        "id", "idempotency_key"
    ):
        runs.filter(id=run_id).update(demo=key.split("-")[1])


class Migration(migrations.Migration):
    dependencies = [("runs", "0008_purge")]

    operations = [
        migrations.AddField(
            model_name="run",
            name="demo",
            field=models.CharField(
                blank=True, help_text="The example, for `assay demo`.", max_length=30
            ),
        ),
        migrations.RunPython(name_demos, migrations.RunPython.noop),
    ]
