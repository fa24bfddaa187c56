import django.db.models.deletion
from django.db import migrations, models

import labapp.fields


class Migration(migrations.Migration):
    dependencies = [
        ("datasets", "0003_answers"),
        ("runs", "0004_erased"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="dataset",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="runs",
                to="datasets.version",
            ),
        ),
        migrations.AddField(
            model_name="trial",
            name="uncut",
            field=labapp.fields.Text(
                blank=True, help_text="Of a held-out trial, the texts shortened above, to search."
            ),
        ),
    ]
