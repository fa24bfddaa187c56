import django.db.models.deletion
from django.db import migrations, models

import labapp.fields


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial"), ("catalog", "0001_initial")]

    operations = [
        migrations.RenameField("change", "repository", "former_name"),
        migrations.AddField("change", "former_path", models.CharField(blank=True, max_length=1000)),
        migrations.AddField(
            "change",
            "repository",
            models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                to="catalog.repository",
            ),
        ),
        migrations.AddField(
            "commit",
            "cut_from",
            models.CharField(blank=True, help_text="Where a new branch began.", max_length=500),
        ),
        migrations.AddField(
            "commit",
            "warning",
            labapp.fields.Text(blank=True, help_text="What a rollback left behind."),
        ),
    ]
