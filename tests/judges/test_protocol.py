"""What we assume of the protocol, held against the official client's types and behaviour."""

import time
from email.utils import formatdate
from typing import get_args, get_type_hints

import httpx2
import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionMessage
from openai.types.chat.chat_completion import Choice
from openai.types.chat.completion_create_params import CompletionCreateParamsBase

from annotator.judges import replies
from annotator.judges.endpoint import retry_after
from annotator.judges.replies import Cause
from tests.judges.loopback import completion, error, numbered


@pytest.fixture
def client(server):
    direct = httpx2.Client(trust_env=False)
    with openai.OpenAI(base_url=server.url, api_key="none", http_client=direct) as client:
        yield client


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_the_request_is_one_that_the_client_describes(server, tmp_path, ending):
    numbered(tmp_path, 1).judge(server.rubric(endpoint=server.url + ending))
    (call,) = server.calls
    assert (call.path, call.body["temperature"]) == ("/v1/chat/completions", 0)
    assert {*call.body, "max_completion_tokens"} <= set(get_type_hints(CompletionCreateParamsBase))


def test_the_loopback_servers_reply_is_valid():
    parsed = ChatCompletion.model_validate(completion("Hello", refusal="No")[1], strict=True)
    assert {"content", "refusal"} <= set(ChatCompletionMessage.model_fields)
    assert replies.completion(parsed.to_json())[:4] == ("No", Cause.REFUSAL, "", "served-1")


def test_every_finish_reason_is_accounted_for():
    def cause(reason):
        body = ChatCompletion.model_validate(completion("Hello", reason)[1]).to_json()
        return replies.completion(body).cause

    reasons = get_args(Choice.model_fields["finish_reason"].annotation)
    assert {each: cause(each) for each in reasons} == {
        "stop": None,
        "length": Cause.CUT_OFF,
        "content_filter": Cause.FILTER,
        "tool_calls": None,  # No tools are offered.
        "function_call": None,
    }


def test_the_client_does_not_check_a_reply_so_we_must(server, client):
    server.answer = lambda call: (200, {"status": "fine"}, {})
    messages = [{"role": "user", "content": "Hello"}]
    assert client.chat.completions.create(model="m", messages=messages).choices is None


def test_we_retry_the_statuses_that_the_client_would(server, client, tmp_path):
    study = numbered(tmp_path, 1)
    for status in (400, 402, 403, 408, 409, 422, 429, 500, 503, 529):
        server.in_turn(error(status))
        retried = study.judge(server.rubric(), name=str(status)).judged == 1
        assert retried == client._should_retry(httpx2.Response(status)), status


def test_retry_after_is_read_as_the_client_reads_it(client, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000.0)
    for headers, seconds in [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "1.5"}, 1.5),
        ({"Retry-After": "7", "retry-after-ms": "6500"}, 6.5),
        ({"Retry-After": formatdate(time.time() + 40, usegmt=True)}, 40),
        ({"Retry-After": "soon"}, 0),
        ({}, 0),
    ]:
        theirs = client._parse_retry_after_header(httpx2.Headers(headers)) or 0
        assert retry_after(httpx2.Headers(headers)) == theirs == seconds
