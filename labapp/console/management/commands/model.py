import argparse
import json
from collections.abc import Callable

from django.core.management import CommandParser

from labapp.base.lookup import save_valid
from labapp.catalog.models import LanguageModel, find_model
from labapp.console.checkup import print_findings
from labapp.console.command import STOPPED, AssayCommand, say
from labapp.journal.probe import probe


def or_none(read: Callable[[str], object]) -> Callable[[str], object]:
    def number(text: str) -> object:
        return None if text == "none" else read(text)

    return number


def add_settings(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--base-url", metavar="URL", required=required)
    parser.add_argument("--model", metavar="ID")
    parser.add_argument(
        "--application", action="store_true", help="the URL is your own application's"
    )
    parser.add_argument("--api-key-env", metavar="VAR", help="the variable that holds the key")
    parser.add_argument("--input-price", metavar="USD", help="per million tokens")
    parser.add_argument("--output-price", metavar="USD", help="per million tokens")
    parser.add_argument("--max-output-tokens", metavar="N", type=int, help="default 4096")
    parser.add_argument("--output-cap-parameter", choices=["max_tokens", "max_completion_tokens"])
    parser.add_argument("--concurrency", metavar="N", type=int, help="across all runs; default 16")
    parser.add_argument("--requests-per-minute", metavar="N", type=or_none(int), help="or none")
    parser.add_argument("--monthly-usd", metavar="USD", type=or_none(str), help="a cap, or none")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, help="default 120")
    parser.add_argument("--retries", metavar="N", type=int, help="default 5")
    parser.add_argument("--revision", help="your own mark for its weights or deployment")
    parser.add_argument("--expected-name", help="the name that replies must carry")
    parser.add_argument("--temperature", type=or_none(float), help="default 0; none leaves it out")
    parser.add_argument("--seed", dest="send_seed", action=argparse.BooleanOptionalAction)
    parser.add_argument("--json-schema", action=argparse.BooleanOptionalAction)
    parser.add_argument("--tools", action=argparse.BooleanOptionalAction)
    parser.add_argument("--extra-body", metavar="JSON", type=json.loads)


class Command(AssayCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        for action, summary in (("add", "register one"), ("edit", "change one's settings")):
            sub = actions.add_parser(action, help=summary, argument_default=argparse.SUPPRESS)
            add_settings(sub, required=action == "add")
        actions.add_parser("check", help="probe one, with up to 3 small calls").add_argument("name")
        actions.add_parser("list", help="list them")

    def run(self, options: argparse.Namespace) -> int | None:
        if options.action == "check":
            return 0 if print_findings(probe(find_model(options.name))) else STOPPED
        if options.action == "list":
            for model in LanguageModel.objects.all():
                kind = "(application)" if model.application else model.model
                say(f"{model.name:<16} {kind:<24} {model.base_url}")
            return None
        model = LanguageModel() if options.action == "add" else find_model(options.name)
        for field in LanguageModel._meta.fields:
            if field.name in options:
                setattr(model, field.name, getattr(options, field.name))
        save_valid(model)
        say(f"Saved {model.name}, with the fingerprint {model.spec().fingerprint[:12]}.")
        return None
