"""The providers' SDKs send the calls, and add nothing to them that the user did not ask for."""

import json

import pytest

from tests.support.provider import Http

SDKS = {"chat": "AsyncOpenAI", "responses": "AsyncOpenAI", "messages": "AsyncAnthropic"}
FOR_OTHER_HOSTS = """OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_ORG_ID OPENAI_PROJECT_ID
    ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN"""


@pytest.mark.parametrize("api", SDKS)
def test_the_sdk_sends_it_and_none_of_its_own_variables(checked, monkeypatch, api):
    for name in FOR_OTHER_HOSTS.split():
        monkeypatch.setenv(name, "planted-secret")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Other: planted-secret")
    monkeypatch.setenv("OWN_KEY", "the-registered-key")
    checked.model("scripted", api=api, temperature=None, api_key_env="OWN_KEY")
    assert checked.run().verdict
    for seen in checked.provider.requests:
        sent = str(list(seen.headers.items()))
        assert seen.headers["User-Agent"].startswith(SDKS[api])
        assert "the-registered-key" in sent and "planted" not in sent and "replaced" not in sent


def test_no_cookie_carries_one_case_of_an_application_into_the_next(small):
    small.provider.script = lambda _: Http(200, json.dumps({"answer": "a"}), {"Set-Cookie": "s=1"})
    url = small.provider.url.replace("127.0.0.1", "localhost")  # An address is given no cookies.
    small.model("shop", application=True, base_url=f"{url}/shop", concurrency=1)
    assert small.run(models={"target": "shop"}).usage.calls == 24
    assert not any("Cookie" in seen.headers for seen in small.provider.requests)


def test_a_secret_in_the_query_is_in_no_log_line(small, monkeypatch, caplog):
    monkeypatch.setenv("QUERY_KEY", "planted-secret")
    small.model("scripted", query={"key": "${QUERY_KEY}"})
    with caplog.at_level("INFO"), caplog.at_level("INFO", "labapp"):
        assert small.run().verdict
    assert "Started" in caplog.text and "planted-secret" not in caplog.text
