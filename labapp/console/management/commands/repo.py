import argparse

from django.core.management import CommandParser

from labapp.base.audit.models import logging_rules
from labapp.base.lookup import save_valid
from labapp.catalog.models import Repository
from labapp.console.command import AssayCommand, say


class Command(AssayCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="register a git work tree")
        add.add_argument("name", metavar="NAME")
        add.add_argument("path", metavar="PATH")
        add.add_argument(
            "--second-person", action="store_true", help="an author may not approve their own run"
        )
        actions.add_parser("list", help="list them")

    def run(self, options: argparse.Namespace) -> None:
        if options.action == "list":
            for repository in Repository.objects.all():
                say(f"{repository.name}  {repository.path}")
            return
        repository = Repository(
            name=options.name, path=options.path, second_person=options.second_person
        )
        with logging_rules(None, Repository.objects):
            save_valid(repository)
        say(f"Registered {repository.name} at {repository.path}.")
