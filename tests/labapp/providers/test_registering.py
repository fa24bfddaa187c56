"""Known providers, prices, headers and the way to an endpoint. No provider's own host is called."""

import shutil
import ssl
import subprocess
from contextlib import closing
from datetime import date
from decimal import Decimal

import pytest
from aiohttp import web
from django.core.management import call_command
from genai_prices import Usage, calc_price
from hypothesis import given
from hypothesis import strategies as st

from labapp.accounts.users import api_token
from labapp.catalog.configuring import configure
from labapp.catalog.models import LanguageModel
from labapp.dialects.presets import PRESETS
from labapp.dialects.spec import Tokens
from labapp.providers.probe import probe
from tests.support.provider import Http, ScriptedProvider
from tests.support.services import needs

SECRET = "gateway/0123456789+abcdef"


def model(*arguments):
    call_command("model", *arguments)
    return LanguageModel.objects.get(name=arguments[1])


def known(provider, model_id, **more):
    configure(found := LanguageModel(name="m"), {"provider": provider, "model": model_id} | more)
    return found


def test_one_line_is_enough_in_the_command_the_api_and_the_admin(client, account, capsys):
    first = model("add", "a", "anthropic/claude-haiku-4-5")
    assert (first.api, first.api_key_env, first.input_price) == ("messages", "ANTHROPIC_API_KEY", 1)
    assert f"from genai-prices on {first.prices_date}" in capsys.readouterr().out

    admin, given = account("admin"), {"provider": "anthropic", "model": "claude-haiku-4-5"}
    token = {"Authorization": f"Token {api_token(admin)}"}
    made = client.post("/api/v1/models/", given | {"name": "b"}, "application/json", headers=token)
    client.put("/api/v1/models/b/", made.json(), "application/json", headers=token)
    client.force_login(admin)
    form = client.get(url := "/admin/catalog/languagemodel/add/").context["adminform"].form
    untouched = {field.name: field.value() for field in form if field.value() is not None}
    untouched |= {f"initial-{name}": value for name, value in untouched.items()}  # Hidden inputs.
    inline = {"fingerprints-TOTAL_FORMS": 0, "fingerprints-INITIAL_FORMS": 0}
    assert client.post(url, untouched | inline | given | {"name": "c"}).status_code == 302

    assert LanguageModel.objects.count() == 3
    for other in LanguageModel.objects.exclude(name="a"):
        assert other.spec() == first.spec().model_copy(update={"name": other.name})
        assert "user" not in other.set_by.values()


@pytest.mark.parametrize("provider_name", PRESETS)
def test_every_preset_is_a_valid_model(database, provider_name):
    own_url = {"base_url": "http://127.0.0.1/openai/v1"} if provider_name == "azure" else {}
    found = known(provider_name, "not-a-listed-one", **own_url)
    found.full_clean()
    assert found.spec().priced == (not PRESETS[provider_name].price_list)


@pytest.mark.parametrize(
    "name",
    [
        *("openai/gpt-6-luna", "azure/gpt-6-luna", "anthropic/claude-haiku-5-5"),
        *("gemini/gemini-3.1-pro-preview", "openrouter/anthropic/claude-sonnet-4.5"),
        *("groq/openai/gpt-oss-20b", "mistral/mistral-small-latest"),
    ],
)
@pytest.mark.parametrize("read", [10_000, 300_000])
def test_a_bill_is_what_the_price_list_makes_it(name, read):
    provider, _, model_id = name.partition("/")
    spec = known(provider, model_id).spec()
    stored = 1000 if spec.cache_write_price else 0
    usage = Usage(
        input_tokens=read, cache_read_tokens=5000, cache_write_tokens=stored, output_tokens=70
    )
    listed = calc_price(usage, model_id, provider_id=PRESETS[provider].price_list).total_price
    assert spec.bill(Tokens(read, 70, 5000, stored)) == listed * 10**12


prices = st.none() | st.decimals(0, 50, places=3)
counts = st.integers(0, 500)


@given(prices, prices, prices, st.lists(counts, min_size=5, max_size=5))
def test_the_reservation_covers_the_dearest_tokens(cached, stored, thought, counts):
    own = {"cached_input_price": cached, "cache_write_price": stored, "reasoning_price": thought}
    long = {"above": 700, "input_price": 6, "output_price": 20}
    spec = LanguageModel(
        api="messages", input_price=3, output_price=15, long_prompt_prices=long, **own
    ).spec()
    used = Tokens(sum(counts[:3]), sum(counts[3:]), counts[0], counts[1], counts[3])
    assert spec.bill(used) <= spec.dearest(used.input + counts[4], used.output)


def test_what_is_given_outranks_the_preset_and_another_model_gets_its_own_prices(database):
    added = model(
        "add", "m", "anthropic/claude-haiku-4-5", "--temperature", "0", "--input-price", "0.5"
    )
    assert (added.temperature, added.input_price, added.output_price) == (0, Decimal("0.5"), 5)
    edited = model("edit", "m", "--model", "not-a-listed-one")
    assert (edited.temperature, edited.api, edited.spec().priced) == (0, "messages", False)
    assert model("edit", "m", "ollama/small").api == "chat"


def test_old_prices_are_a_warning_in_the_plan(small):
    small.model("scripted", prices_date=known("openai", "gpt-6-luna").prices_date)
    usual = set(small.propose().plan.warnings)
    small.model("scripted", prices_date=date(2020, 1, 2))
    [warning] = set(small.propose().plan.warnings) - usual
    assert "2020-01-02" in warning and not any("prices" in each for each in usual)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["opnai/m"], "Did you mean 'openai'?"),
        (["azure/m"], "openai.azure.com"),
        (["openai"], "provider's id"),
        (["--model", "m"], "--base-url"),
        (["vllm/m", "--header", f"Authorization: Bearer {SECRET}"], "name its variable"),
        (["vllm/m", "--header", SECRET], "NAME=VALUE"),
        (["vllm/m", "--header", "X-Team=a\r\nHost: b"], "printable"),
        (["vllm/m", "--api", "responses", "--extra-body", '{"background": true}'], "itself"),
        (["vllm/m", "--long-prompt-prices", '{"above": 5}'], "input_price"),
    ],
)
def test_a_bad_model_is_refused_in_words(database, capsys, flags, words):
    with pytest.raises(SystemExit, match="2"):
        model("add", "m", *flags)
    said = capsys.readouterr().err
    assert words in said and SECRET not in said


def test_headers_and_a_query_are_sent_and_their_secrets_are_stored_nowhere(checked, monkeypatch):
    monkeypatch.setenv("GATEWAY", SECRET)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    pairs = [
        "--header",
        "X-Gateway-Key=${GATEWAY}",
        "--query",
        "api-version=1",
        "--query",
        "sig=${GATEWAY}",
    ]
    saved = model("edit", "scripted", "azure/m", "--base-url", checked.provider.url, *pairs)
    checked.provider.script = lambda seen: Http(403, f"No entry for {SECRET}")
    run = checked.run()
    seen = checked.provider.requests[0]
    assert (seen.headers["X-Gateway-Key"], seen.headers["api-key"]) == (SECRET, "azure-key")
    assert seen.query == {"api-version": "1", "sig": SECRET}
    assert "No entry for [key]" in run.reason
    assert SECRET not in str([vars(saved), run.protocol.document, *run.calls.values()])
    monkeypatch.delenv("GATEWAY")
    assert "GATEWAY, which is not set" in checked.resume(run).reason


def test_calls_go_through_the_environments_proxy_unless_exempt(project, monkeypatch):
    project.provider.script = lambda seen: "direct"
    with closing(ScriptedProvider(lambda seen: "proxied")) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        for exempt in ("", "127.0.0.1"):
            monkeypatch.setenv("no_proxy", exempt)
            probe(project.model("scripted"))
            assert (len(proxy.requests), len(project.provider.requests)) == (3, 3 if exempt else 0)


def test_a_private_certificate_is_trusted_once_it_is_named(project, tmp_path, monkeypatch):
    needs(shutil.which("openssl"), "openssl is not installed")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)

    class Private(ScriptedProvider):
        async def _start(self):
            await super()._start()
            await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=context).start()
            return f"https://127.0.0.1:{self._runner.addresses[1][1]}/v1"

    with closing(Private()) as private:
        registered = project.model("scripted", base_url=private.url)
        assert "SSL_CERT_FILE" in probe(registered)[0].detail
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert probe(registered)[0].passed
