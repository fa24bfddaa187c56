"""Commands that differ only in their verb, which is the name that they are called by."""

import argparse

from django.core.management import CommandParser

from labapp.console.daily import connect
from labapp.console.operations import acting
from labapp.console.output import PlainCommand, say

BRANCH = {
    "apply": "the new one to push; in a work tree, a new one in place of the checkout",
    "rollback": "the new one to push; in a work tree, one more to undo it on",
}


class ChangeCommand(PlainCommand):
    """It takes a fact correction in place of a run, too."""

    def add_arguments(self, parser: CommandParser) -> None:
        reviews = self.name in ("approve", "reject")
        parser.add_argument("run", metavar="RUN")
        parser.add_argument("--user", metavar="NAME", help="a reviewer; on a server, the token's")
        if reviews:
            parser.add_argument("--reason", metavar="TEXT", required=True)
        else:
            parser.add_argument("--branch", metavar="NAME", default="", help=BRANCH[self.name])
        if self.name == "approve":
            parser.add_argument(
                "--accept-unproven",
                action="store_true",
                help="for a run that is no proven keep; the commit says so, with the findings",
            )
            parser.add_argument(
                "--accept-personal-data",
                action="store_true",
                help="for a change that adds personal data or secrets; without it, they are listed",
            )
            parser.add_argument(
                "--accept-revert",
                action="store_true",
                help="for a draft that is meant to take back the prompt's latest commit",
            )

    def run(self, options: argparse.Namespace) -> None:
        names = ("reason", "branch", "accept_unproven", "accept_personal_data", "accept_revert")
        given = {name: value for name, value in vars(options).items() if name in names}
        say(connect(user=options.user).call(acting.review, options.run, self.name, **given))


class StopCommand(PlainCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", metavar="RUN")

    def run(self, options: argparse.Namespace) -> None:
        say(connect().call(acting.stop, options.run, self.name))
