from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import OuterRef, Subquery


def link(apps: StateApps, schema_editor: object) -> None:
    """Give each charge its run's author and its model's name, where they still exist."""
    charges = apps.get_model("gates", "Charge").objects
    run = apps.get_model("runs", "Run").objects.filter(id=OuterRef("run_id"))
    charges.update(person=Subquery(run.values("author")))
    for model in apps.get_model("catalog", "LanguageModel").objects.all():
        charges.filter(model=model.identity).update(model_name=model.name)


class Migration(migrations.Migration):
    dependencies = [("gates", "0005_people_and_caps")]

    operations = [migrations.RunPython(link, migrations.RunPython.noop)]
