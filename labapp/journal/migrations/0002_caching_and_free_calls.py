from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("journal", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="call",
            name="cached_tokens",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="call",
            name="saved",
            field=models.BigIntegerField(
                db_default=0, default=0, help_text="Picodollars, by caching."
            ),
        ),
        migrations.AlterField(
            model_name="call",
            name="state",
            field=models.CharField(
                choices=[
                    ("reserved", "Reserved"),
                    ("measured", "Measured"),
                    ("rejected", "Rejected"),
                    ("unknown", "Unknown"),
                    ("unsent", "Unsent"),
                    ("adapted", "Adapted"),
                ],
                max_length=10,
            ),
        ),
    ]
