from django.db import migrations


class Migration(migrations.Migration):
    """These held only a wait under way, which the service's next reply states again."""

    dependencies = [("research", "0001_initial")]

    operations = [
        migrations.RemoveField("LiteratureService", "busy_until"),
        migrations.RemoveField("LiteratureService", "not_before"),
    ]
