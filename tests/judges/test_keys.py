"""A key goes where the user sends it, and is never stored or printed."""

import json
from base64 import b64encode

import pytest

from annotator import AnnotatorError
from annotator.judges.endpoint import Address
from tests.judges.loopback import Server, completion, error, grade, numbered
from tests.studies import run

KEY = "made-up/Key_4f9a8b7c6d"


def test_what_is_meant_for_openai_goes_to_no_other_server(server, tmp_path, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}\nAuthorization: {KEY}")
    study = numbered(tmp_path, 1)
    run(*server.command(study))
    assert KEY not in json.dumps(server.calls)
    run(*server.command(study, "--name", "keyed", "--key-env", "OPENAI_API_KEY"))
    assert server.calls[1].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com/v1/", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@gateway.example/v1", False),
        ("https://gateway.example/api.openai.com", False),
    ],
)
def test_only_openai_gets_its_key_unasked(monkeypatch, url, sent):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert (Address(url, None).key == KEY) is sent  # An Address makes no connection.


@pytest.mark.parametrize("place", ["environment", "login", "query"])
def test_a_key_that_the_server_echoes_is_not_stored_or_printed(
    server, tmp_path, monkeypatch, place
):
    def echo(call):
        words = f"{call.headers['authorization']} {call.path} {KEY}"
        return [
            grade(call, f"refused=yes\n{words}", model=words, reasoning_content=words),
            completion(None, refusal=words),
            error(400, f"content_filter {words}"),
            error(500, words),
            (200, words.encode(), {}),
        ][int(call.id)]

    monkeypatch.setenv("JUDGE_KEY", KEY)
    quoted = KEY.replace("/", "%2F")
    options = {
        "environment": ["--key-env", "JUDGE_KEY"],
        "login": ["--endpoint", server.url.replace("//", f"//lead:{quoted}@")],
        "query": ["--endpoint", f"{server.url}?key={quoted}"],
    }[place]
    server.answer = echo
    study = numbered(tmp_path, 5)
    command = server.command(study, "--retries=0", *options)
    printed = run(*command, code=2).output + study.report().render("json")
    for status in (401, 404):
        server.answer = lambda call, status=status: error(status, KEY)
        printed += run(*command, code=2).output
    stored = "".join(path.read_bytes().decode("latin-1") for path in tmp_path.iterdir())
    sent = json.dumps(server.calls)
    forms = [KEY[-14:], b64encode(f"lead:{KEY}".encode()).decode()]
    assert [any(form in text for form in forms) for text in (sent, printed, stored)] == [1, 0, 0]
    assert "[hidden]" in printed
    assert "[hidden]" in stored


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--key-env", KEY], "not the key itself"),
        (["--key-env", "MADEUPKEY4F9A8B7C6D"], "not the key itself"),
        (["--key-env", "UNSET_KEY"], "UNSET_KEY holds no key"),
        (["--key-env", "BROKEN_KEY"], "has a line break"),
        (["--endpoint", "{host}/v1?key=4f9a8b7c6d"], "must be a URL"),
        (["--endpoint", f"http://lead:{KEY}@{{host}}/v1"], "percent-encoded"),
        (["--endpoint", "http://{host}/v1\x01"], "must be a URL"),
    ],
)
def test_a_mistake_is_explained_without_the_key(server, tmp_path, monkeypatch, options, message):
    monkeypatch.setenv("BROKEN_KEY", f"{KEY}\n{KEY}")
    options = [option.format(host=f"127.0.0.1:{server.server_port}") for option in options]
    result = run(*server.command(numbered(tmp_path, 1), *options), code=2)
    assert message in result.stderr
    assert "4f9a8b7c6d" not in result.output.lower()
    assert not server.calls


def test_openai_without_a_key_fails_before_any_call(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(AnnotatorError, match="OPENAI_API_KEY holds no key"):
        Address("https://api.openai.com/v1", None)


def test_a_local_model_is_not_reached_through_a_proxy(server, tmp_path, monkeypatch):
    with Server() as proxy:  # It never answers.
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        assert numbered(tmp_path, 1).judge(server.rubric(retries=0, timeout=5)).judged == 1
