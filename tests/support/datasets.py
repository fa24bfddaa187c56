import json

from labapp.datasets.reading import Reading
from labapp.datasets.splits import Ratios
from labapp.datasets.versions import Source, add_version


def uploaded(name, cases):
    data, reading = json.dumps(cases).encode(), Reading()
    return add_version(
        name,
        Source("cases.json", data, reading),
        Ratios(train=0.3, validation=0.2, heldout=0.5),
        None,
    )
