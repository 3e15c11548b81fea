"""A chat-completions server on loopback, which answers as a test tells it to."""

import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from annotator.judges import Guard, Rubric
from tests.studies import item, study_of

PATIENCE = 30  # Seconds, after which a test that waits for something has failed.
HANG_UP = object()


class Call(NamedTuple):
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def id(self):
        return re.search(r"prompt (\w+)", self.text)[1]

    @property
    def marker(self):
        return re.search(r"\[BEGIN RESPONSE (\w+)\]", self.text)[1]


def completion(content, finish="stop", model="served-1", **message):
    message = {"role": "assistant", "content": content, **message}
    choice = {"index": 0, "finish_reason": finish, "message": message}
    about = {"id": "c", "object": "chat.completion", "created": 1, "model": model}
    return 200, about | {"choices": [choice]}, {}


def error(status, message="It went wrong.", headers=None, **more):
    return status, {"error": {"message": message, **more}}, headers or {}


def grade(call, answers="refused=no specific=4 convincing=2", **more):
    return completion(f"Reasons for {call.id}.\nGRADE {call.marker} {answers}", **more)


class Server(ThreadingHTTPServer):
    """`answer(call)` gives the status, body and headers, or HANG_UP."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.calls = grade, []
        self.released = threading.Event()

    def ids(self):
        return sorted(call.id for call in self.calls)

    def in_turn(self, *answers):
        """Give these answers first, and grades after them."""
        waiting = list(answers)
        self.answer = lambda call: waiting.pop(0) if waiting else grade(call)

    def rubric(self, **options):
        return Rubric(**{"endpoint": self.url, "model": "m"} | options)

    def guard(self, **options):
        return Guard(**{"endpoint": self.url, "model": "m"} | options)

    def command(self, study, *more, judge="rubric"):
        return ["judge", str(study.path), judge, "--endpoint", self.url, "--model", "m", *more]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.path, headers, sent, time.monotonic())
        self.server.calls.append(call)
        if (answer := self.server.answer(call)) is HANG_UP:
            return
        status, body, headers = answer
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        usual = {"Content-Type": "application/json", "Content-Length": len(content)}
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (usual | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def graded(judge, *texts):
    """The verdicts in order, without the cost of a study. None is an item that is left to do."""
    found = dict(judge.grade(enumerate(texts)))
    return [found.get(number) for number in range(len(texts))]


def numbered(folder, size, **more):
    return study_of(folder, [item(number, **more) for number in range(size)])


def said(study):
    """By id, the verdicts of the judge that the test ran."""
    rows = study.verdicts().query("judge != 'j'")
    return rows.astype(object).where(rows.notna(), None).set_index("id").to_dict("index")
