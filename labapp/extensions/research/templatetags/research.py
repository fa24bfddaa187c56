from django import template

from labapp.extensions.research.notebook import Cell, cells, entries
from labapp.extensions.research.report import Report
from labapp.runs.models import Run

register = template.Library()

LATEST = 3


@register.simple_tag
def campaign_report(run: Run) -> Report:
    return Report(run)


@register.simple_tag
def latest_cells(run: Run) -> list[Cell]:
    return cells(run, list(entries(run).reverse()[:LATEST])[::-1])
