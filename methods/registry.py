"""Every method and task, by the name that a protocol uses."""

from collections.abc import Mapping

from methods.ace.method import Ace
from methods.compare.method import Compare
from methods.evolve.method import Evolve
from methods.fewshot.method import FewShot
from methods.framework.method import Method
from methods.framework.task import Task
from methods.gepa.method import Gepa
from methods.mce.method import Mce
from methods.race.method import Race
from methods.research.method import Research
from methods.rewrite.method import Rewrite
from methods.rewrite.task import Retrieval
from methods.tasks.application import ApplicationTask
from methods.tasks.repository.task import RepositoryTask

METHODS: Mapping[str, type[Method]] = {
    "compare": Compare,
    "fewshot": FewShot,
    "ace": Ace,
    "evolve": Evolve,
    "mce": Mce,
    "rewrite": Rewrite,
    "research": Research,
    "gepa": Gepa,
    "race": Race,
}

TASKS: Mapping[str, type[Task]] = {
    "prompt": Task,
    "application": ApplicationTask,
    "repository": RepositoryTask,
    "retrieval": Retrieval,
}
