"""One script for every method that searches on the world of tickets."""

from tests.methods.evolve.scripts import with_optimizer
from tests.methods.gepa.scripts import with_gepa
from tests.support.world import RULES, scripted_model


def _next_two_rules(text, opening):
    return text + "".join([rule for rule in RULES.splitlines(True) if rule not in text][:2])


every_method = with_optimizer(_next_two_rules, with_gepa(scripted_model))
