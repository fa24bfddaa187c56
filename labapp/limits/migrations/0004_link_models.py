from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import F


def link(apps: StateApps, schema_editor: object) -> None:
    """Give each model an identity, and with it the runs and charges that knew it by name."""
    models = apps.get_model("catalog", "LanguageModel").objects
    models.update(identity=F("name"))
    # Its fingerprints remember a model's earlier names. The latest to bear a name has it.
    history = apps.get_model("catalog", "Fingerprint").objects.order_by("id")
    by_name = {row.spec["name"]: row.model for row in history.select_related("model")}
    by_name |= {model.name: model for model in models.all()}

    charges = apps.get_model("gates", "Charge").objects
    for charge in charges.filter(model__in=by_name).exclude(model__in=models.values("name")):
        same = {"month": charge.month, "run_id": charge.run_id}
        kept, _ = charges.get_or_create(model=by_name[charge.model].identity, **same)
        kept.picodollars += charge.picodollars
        kept.save()
        charge.delete()

    links = apps.get_model("gates", "RunModel").objects
    runs = apps.get_model("runs", "Run").objects.exclude(status__in=["finished", "cancelled"])
    for run_id, document in list(runs.values_list("id", "protocol__document")):
        for name in {spec["name"] for spec in document["models"].values()} & by_name.keys():
            links.create(run_id=run_id, name=name, model=by_name[name])


class Migration(migrations.Migration):
    dependencies = [("gates", "0003_run_models")]

    operations = [migrations.RunPython(link, migrations.RunPython.noop)]
