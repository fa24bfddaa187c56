import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("catalog", "0001_initial"), ("runs", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="run",
            name="repository",
            field=models.ForeignKey(
                blank=True,
                help_text="Its baseline's, by identity.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                to="catalog.repository",
            ),
        ),
    ]
