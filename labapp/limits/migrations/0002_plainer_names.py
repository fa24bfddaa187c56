from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("gates", "0001_initial")]

    operations = [
        migrations.AlterModelTable("Pace", "gates_pace"),
        migrations.AlterModelTable("Seat", "gates_seat"),
        migrations.RenameModel("Pace", "RateLimit"),
        migrations.RenameModel("Seat", "ConcurrencyShare"),
    ]
