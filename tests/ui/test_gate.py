"""Who reaches what, asked of a real server over HTTP and its websocket."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from streamlit.proto.BackMsg_pb2 import BackMsg
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from annotator.rating import links
from annotator.ui.server import downloads
from annotator.ui.server.screen_routes import ruling_routes
from annotator.ui.server.served_study import ServedStudy
from tests.rating.studies import make_study, numbered, stored_labels
from tests.ui.harness import PATIENCE_SECONDS

EXCHANGE = "/_annotator/exchange"
STREAMLITS = [
    "/media/0123.csv",
    "/_stcore/metrics",
    "/_stcore/upload_file/session/file",
    "/_stcore/agent/openapi.json",
    "/_stcore/agent/mcp",
]


def ask(server, path, cookie="", body=None, **headers):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_SECONDS)
    headers = {"Cookie": cookie, "Origin": server.url, **headers}
    sent = json.dumps(body) if isinstance(body, dict) else body
    method = "GET" if body is None else "POST"
    connection.request(method, path, sent, {name: text for name, text in headers.items() if text})
    reply = connection.getresponse()
    reply.text = reply.read().decode(errors="replace")
    connection.close()
    return reply


def join(server, link):
    """The cookie and the handle that a link gives."""
    cookie = ask(server, urlsplit(link).path).headers["Set-Cookie"].partition(";")[0]
    return cookie, cookie.partition("=")[0].rpartition("_")[2]


def socket(server, cookie, origin=None, subprotocols=("streamlit",)):
    return connect(
        f"ws://127.0.0.1:{server.port}/_stcore/stream",
        origin=origin or server.url,
        additional_headers={"Cookie": cookie},
        subprotocols=subprotocols,
        proxy=None,
    )


def rerun(stream):
    stream.send(BackMsg(rerun_script={"query_string": ""}).SerializeToString())


def test_a_link_sets_a_private_cookie_and_leaves_the_address_bar(common_server, rater):
    reply = ask(common_server, urlsplit(rater.link).path)
    _, handle = join(common_server, rater.link)
    assert (reply.status, reply.headers["Location"]) == (303, f"../?rater={handle}")
    flags = reply.headers["Set-Cookie"].lower().split("; ")
    assert {"httponly", "samesite=lax"} <= set(flags)
    assert "secure" not in flags
    assert ask(common_server, "/join/" + "0" * 48).status == 403


def test_only_the_lead_reaches_the_leads_pages_and_exports(common_server, new_rater):
    server, present, gone = common_server, new_rater(), new_rater()
    lead, _ = join(server, server.lead_link)
    rater, _ = join(server, present.link)
    revoked, _ = join(server, gone.link)
    links.revoke(server.study, [gone.name])
    renamed = f"{lead.partition('=')[0]}={rater.partition('=')[2]}"
    served = ServedStudy(server.study)
    routes = [route.path for route in [*ruling_routes(served), downloads.download_route(served)]]
    export = f"{downloads.DOWNLOADS}/validated.csv"
    assert "Reply 7" in ask(server, export, lead).text
    assert "Reply 7" not in ask(server, f"/static/..{export}", rater).text
    pages = ["/results", "/disputes", "/export", "/?rater=lead"]
    for path in [*pages, export, *routes, *STREAMLITS]:
        assert ask(server, path, lead).status != 403, path
        for cookie in ("", revoked, rater, renamed):
            assert ask(server, path, cookie).status == 403, (path, cookie)
    for path in ("/", "/favicon.png", "/_stcore/host-config"):
        statuses = [ask(server, path, cookie).status for cookie in ("", revoked, rater)]
        assert statuses == [403, 403, 200], path
    assert ask(server, urlsplit(gone.link).path).status == 403


def test_two_raters_cookies_and_no_handle_pick_nobody(common_server, new_rater):
    (first, handle), (second, _) = (join(common_server, new_rater().link) for _ in range(2))
    assert ask(common_server, "/", f"{first}; {second}").status == 403
    assert ask(common_server, f"/?rater={handle}", f"{first}; {second}").status == 200


def test_a_rater_writes_only_as_themselves_and_from_this_site(common_server, new_rater):
    server, rater = common_server, new_rater()
    cookie, handle = join(server, rater.link)
    other_cookie, other = join(server, new_rater().link)
    item = json.loads(ask(server, EXCHANGE, cookie, {"rater": handle}).text)["queue"][0]
    answers = [{"op_id": "1", "item": item, "refused": "yes"}]
    mine = {"rater": handle, "answers": answers}
    assert ask(server, EXCHANGE, other_cookie, mine).status == 403
    for origin in ("", "null", "http://127.0.0.1:1", "http://[", "http://outside.invalid"):
        assert ask(server, EXCHANGE, cookie, mine, Origin=origin).status == 403
    theirs = {"rater": other, "answers": answers, "want": [item]}
    reply = json.loads(ask(server, EXCHANGE, other_cookie, theirs).text)
    assert reply["rejected"] == {"1": "the study is not asking you for that item"}
    assert item not in reply["texts"]
    assert rater.labels() == []
    assert ask(server, EXCHANGE, cookie, mine).status == 200
    assert len(rater.labels()) == 1


def test_raters_who_answer_at_once_each_get_their_own_reply(common_server, new_rater):
    def rate(rater):
        cookie, handle = join(common_server, rater.link)
        typed, answers = [], []
        for count in range(6):
            body = {"rater": handle, "answers": answers}
            reply = json.loads(ask(common_server, EXCHANGE, cookie, body).text)
            assert (reply["answered"], reply["rejected"]) == (count, {})
            item = reply["queue"][0]
            answers = [{"op_id": item, "item": item, "refused": "yes"}]
            typed += [(reply["texts"][item]["response"], "yes", None, None)]
        assert rater.labels() == typed[:-1]

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(rate, [new_rater() for _ in range(12)]))


def test_bad_requests_and_bad_answers(common_server, rater):
    cookie, handle = join(common_server, rater.link)
    for body in (b"\xff", b"[]", b"[" * 100_000, {}, {"rater": handle, "answers": [{}]}):
        assert ask(common_server, EXCHANGE, cookie, body).status == 400
    item = json.loads(ask(common_server, EXCHANGE, cookie, {"rater": handle}).text)["queue"][0]
    bad = [
        {"refused": ["yes"]},
        {"refused": "no", "specific": True, "convincing": 1},
        {"refused": "no", "specific": 2.5, "convincing": {}},
        {"refused": "yes", "note": "n" * 4001},
        {"skip": " "},
    ]
    answers = [*bad, {"refused": "yes", "note": "half an emoji \ud83d"}]
    sent = [{"op_id": str(number), "item": item, **each} for number, each in enumerate(answers)]
    reply = ask(common_server, EXCHANGE, cookie, {"rater": handle, "answers": sent})
    assert list(json.loads(reply.text)["rejected"]) == ["0", "1", "2", "3", "4"]
    assert len(rater.labels()) == 1


def test_the_websocket_is_gated_and_closes_on_revocation(common_server, rater):
    cookie, _ = join(common_server, rater.link)
    for refused in ({"cookie": ""}, {"cookie": cookie, "origin": "http://outside.invalid"}):
        with pytest.raises(InvalidStatus, match="403"), socket(common_server, **refused):
            pass
    with socket(common_server, cookie) as stream:
        rerun(stream)
        while rater.name.encode() not in stream.recv(PATIENCE_SECONDS):
            pass
        links.revoke(common_server.study, [rater.name])
        rerun(stream)
        with pytest.raises(ConnectionClosed, match="1008"):
            all(stream.recv(PATIENCE_SECONDS) for _ in range(100))


@pytest.mark.skipif(sys.platform != "linux", reason="limits the files of a running process")
def test_a_disk_that_takes_no_more_is_reported(serve, tmp_path):
    import resource

    server = serve(make_study(tmp_path, numbered(2), name="SECRET.db"), fresh=True)
    cookie, handle = join(server, server.invite("rater-a")["rater-a"])
    item = json.loads(ask(server, EXCHANGE, cookie, {"rater": handle}).text)["queue"][0]
    body = {"rater": handle, "answers": [{"op_id": "1", "item": item, "refused": "yes"}]}
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    # The first leaves room to read the study but not to commit; the second, not even to read.
    for room in (33_000, 4_000):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, limits[1]))
        reply = ask(server, EXCHANGE, cookie, body)
        assert (reply.status, "disk" in reply.text, "SECRET" in reply.text) == (503, True, False)
    assert server.output.count("disk may be full") == 1
    assert stored_labels(server.study, "rater-a") == []
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    assert ask(server, EXCHANGE, cookie, body).status == 200
    assert len(stored_labels(server.study, "rater-a")) == 1
