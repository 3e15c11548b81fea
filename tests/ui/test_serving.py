"""Starting the server: its settings, its refusals, `streamlit run`, and proxies."""

import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import annotator.ui
from annotator import Study
from annotator.domain.errors import AnnotatorError
from annotator.rating import links
from annotator.ui import server as serving
from annotator.ui.server.rules import ServerRules
from annotator.ui.server.served_study import ServedStudy
from tests.rating.studies import holder, make_study, numbered, stored_labels, token_of
from tests.studies import run
from tests.ui import guarded
from tests.ui.harness import PATIENCE_SECONDS, accepts, eventually, free_port
from tests.ui.screen import answer_several, saved, start
from tests.ui.test_gate import ask, join

APP = Path(annotator.ui.__file__).with_name("app.py")
GUIDE = Path(__file__).parents[2] / "docs" / "serving.md"


def test_starting_loads_nothing_heavy():
    code = "import sys, annotator.ui.server; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    heavy = {"sklearn", "statsmodels", "scipy", "altair", "annotator.ui.lead.pages"}
    assert heavy.isdisjoint(loaded.decode().split())


def test_a_busy_port_and_a_missing_folder_are_errors(common_server, tmp_path):
    with pytest.raises(AnnotatorError, match=f"port {common_server.port}: Address already in use"):
        serving.serve(common_server.study, port=common_server.port, on_ready=print)
    with pytest.raises(AnnotatorError, match="There is no study"):
        serving.serve(tmp_path / "typo" / "study.db", port=0, on_ready=print)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost", "0.0.0.0", "::", "192.0.2.7"])
def test_other_machines_are_served_only_with_tls_or_when_allowed(host, tmp_path):
    serving.check_exposure(host, True, ServerRules())
    serving.check_exposure(host, False, ServerRules(allow_http=True))
    if host in ("127.0.0.1", "::1", "localhost"):
        serving.check_exposure(host, False, ServerRules())
    else:
        result = run("serve", tmp_path / "study.db", "--host", host, code=2)
        assert ("--allow-http" in result.stderr, result.stdout) == (True, "")


def test_streamlit_run_refuses_to_serve_other_machines_without_tls(tmp_path):
    command = ["streamlit", "run", APP, "--server.address=0.0.0.0", "--", tmp_path / "study.db"]
    result = subprocess.run(
        [sys.executable, guarded.__file__, *command], capture_output=True, timeout=PATIENCE_SECONDS
    )
    assert (result.returncode, b"--allow-http" in result.stderr) == (2, True)


def test_the_browser_is_opened_with_a_link_that_works_once(serve, tmp_path):
    study, opened = make_study(tmp_path, numbered(1)), tmp_path / "opened"
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o700)
    command = ["annotator", "serve", str(study), f"--port={free_port()}"]
    server = serve(study, command, env=os.environ | {"BROWSER": str(browser)})
    link = eventually(lambda: opened.exists() and opened.read_text().strip())
    assert holder(study, link) is None
    cookie, _ = join(server, link)
    assert token_of(link) not in cookie
    assert ask(server, "/results", cookie).status == 200
    assert ask(server, urlsplit(link).path).status == 403
    assert ask(server, urlsplit(server.lead_link).path).status == 303


def test_a_single_use_link_that_no_browser_opens_runs_out(tmp_path, monkeypatch):
    with closing(ServedStudy(make_study(tmp_path, numbered(1)))) as served:
        stand_in, now = served.single_use("lasting"), time.monotonic()
        monkeypatch.setattr(time, "monotonic", lambda: now + 121)
        assert served.redeem(stand_in) == stand_in


def test_each_start_adds_a_lead_link_and_interrupting_is_quiet(serve, tmp_path):
    server = serve(make_study(tmp_path, numbered(2)), fresh=True)
    earlier = server.lead_link
    assert links.invite(server.study, ["rater-a"], None)["rater-a"].startswith(server.url + "/")
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(PATIENCE_SECONDS) == 0
    assert server.output == f"{earlier}\n"
    server.start()
    assert server.lead_link != earlier
    assert holder(server.study, earlier).is_lead
    assert holder(server.study, server.lead_link).is_lead


def test_streamlit_run_from_another_folder(visit, serve, tmp_path, common_server, rater):
    study = make_study(tmp_path, numbered(4))
    command = ["streamlit", "run", str(APP), "--server.port=0", "--", study.name]
    server = serve(study, command, cwd=tmp_path)
    assert server.url.startswith("http://127.0.0.1:")
    page = visit(server.url)
    expect(page.get_by_text("Open the private link")).to_be_visible()

    # One browser and one host: the two studies' cookies must not displace each other.
    other = start(visit(rater.link, page.context))
    page.goto(server.invite("rater-a")["rater-a"])
    typed, typed_elsewhere = answer_several(start(page), 2), answer_several(other, 2)
    saved(page)
    saved(other)
    assert (stored_labels(study, "rater-a"), rater.labels()) == (typed, typed_elsewhere)
    colour = "node => getComputedStyle(node).backgroundColor"
    assert {each.locator(".an").evaluate(colour) for each in (page, other)} == {
        "rgb(252, 251, 249)"
    }


def certify(folder, *options):
    command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=127.0.0.1 "
    command += "-addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    folder.mkdir(exist_ok=True)
    arguments = ["openssl", *command.split(), *(options or ["-nodes"])]
    subprocess.run(arguments, cwd=folder, check=True, capture_output=True)
    return folder / "cert", folder / "key"


def test_serving_with_a_certificate(visit, serve, tmp_path):
    study, (cert, key) = make_study(tmp_path, numbered(3)), certify(tmp_path)
    options = [f"--port={free_port()}", "--no-browser", f"--tls-cert={cert}", f"--tls-key={key}"]
    server = serve(study, ["annotator", "serve", str(study), *options])
    with socket.create_connection(("127.0.0.1", server.port)) as line:
        trusting = ssl.create_default_context(cafile=cert)
        trusting.wrap_socket(line, server_hostname="127.0.0.1").close()
    link = Study(study).invite("rater-a")["rater-a"]
    assert link.startswith("https://")
    page = start(visit(link, ignore_https_errors=True))
    typed = answer_several(page, 2)
    saved(page)
    assert stored_labels(study, "rater-a") == typed
    assert [c["secure"] for c in page.context.cookies() if "annotator" in c["name"]] == [True]


def test_a_certificate_that_cannot_serve_is_refused_before_any_link(tmp_path):
    study, (cert, key) = make_study(tmp_path, numbered(1)), certify(tmp_path)
    locked = certify(tmp_path / "locked", "-passout", "pass:word")
    for files, cause in [
        ([cert], "go together"),
        ([cert, tmp_path / "typo"], "There is no file"),
        ([key, cert], "PEM form"),
        ([locked[0], key], "its own private key"),
        (locked, "has a passphrase"),
    ]:
        options = [
            f"--tls-{what}={file}" for what, file in zip(("cert", "key"), files, strict=False)
        ]
        result = run("serve", study, f"--port={free_port()}", *options, code=2)
        assert (cause in result.stderr, result.stdout) == (True, "")


@contextmanager
def behind_nginx(heading, tmp_path, ports):
    """The address of an nginx with TLS, which runs the recipe under a heading of the guide."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not nginx and not os.environ.get("CI"):
        pytest.skip("needs nginx")
    assert nginx, "CI needs nginx"
    certify(tmp_path)
    recipe = re.search(f"## {heading}\n.*?```nginx(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)[1]
    recipe = re.sub(r"(?<=127.0.0.1:)\d+", lambda found: str(ports[int(found[0])]), recipe)
    port = free_port()
    folders = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{
            access_log off; {" ".join(f"{name}_temp_path {name};" for name in folders)}
            proxy_max_temp_file_size 0;
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate cert; ssl_certificate_key key;
                {recipe}
            }}
        }}""")
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually(lambda: process.poll() is not None or accepts(port))
            yield f"https://127.0.0.1:{port}/rating"
        finally:
            process.kill()


@pytest.fixture
def proxy(common_server, tmp_path):
    with behind_nginx("A TLS proxy", tmp_path, {8501: common_server.port}) as address:
        yield address


def test_behind_nginx_with_tls(visit, proxy, common_server, rater):
    link = links.invite(common_server.study, [rater.name], proxy)[rater.name]
    page = start(visit(link, ignore_https_errors=True))
    typed = answer_several(page, 3)
    saved(page)
    assert rater.labels() == typed
    assert page.url.startswith(f"{proxy}/?rater=")
    (cookie,) = (each for each in page.context.cookies() if each["name"].startswith("annotator_"))
    assert (cookie["secure"], cookie["httpOnly"]) == (True, True)
    assert page.request.get(f"{proxy}/_stcore/metrics").status == 403


class SignOn(BaseHTTPRequestHandler):
    """Stands in for oauth2-proxy. The cookie `user` says who has signed in."""

    def do_GET(self):
        user = SimpleCookie(self.headers["Cookie"]).get("user")
        self.send_response(202 if user else 401)
        if user:
            self.send_header("X-Auth-Request-Email", f"{user.value}@example.org")
        self.end_headers()
        if self.path == "/oauth2/sign_in":
            self.wfile.write(b"The team's sign-on")

    def log_message(self, *_):
        pass


def test_single_sign_on_behind_nginx(visit, new_context, serve, tmp_path, request):
    study = make_study(tmp_path, numbered(4))
    options = ["--user-header=X-User", "--lead-user=owner@example.org", f"--port={free_port()}"]
    server = serve(study, ["annotator", "serve", str(study), "--no-browser", *options])
    sign_on = ThreadingHTTPServer(("127.0.0.1", 0), SignOn)
    threading.Thread(target=sign_on.serve_forever, daemon=True).start()
    request.addfinalizer(sign_on.server_close)
    request.addfinalizer(sign_on.shutdown)
    ports = {8501: server.port, 4180: sign_on.server_port}
    browser, name = new_context(ignore_https_errors=True), "Rater-A@example.org"
    with behind_nginx("Single sign-on", tmp_path, ports) as proxy:

        def sign_in(user):
            browser.add_cookies([{"name": "user", "value": user, "url": proxy}])

        link = Study(study).invite(name, base_url=proxy)[name]
        lead_link = server.lead_link.replace(server.url, proxy)
        backup = f"{proxy}/_annotator/lead/download/backup.db"
        assert "team's sign-on" in browser.request.get(link, headers={"X-User": name}).text()
        sign_in("rater-b")
        for refused in (link, lead_link):
            assert "someone other" in browser.request.get(refused, headers={"X-User": name}).text()
        sign_in("owner")
        assert browser.request.get(backup).status == 403  # Signing in is no link.
        page = visit(lead_link, browser)
        expect(page.locator(".st-key-bar")).to_be_visible()
        assert browser.request.get(backup).status == 200

        # The lead's cookie stays in this browser, and is of no use to the next person.
        sign_in("rater-a")
        assert browser.request.get(backup).status == 403
        page.goto(link)
        typed = answer_several(start(page), 2)
        saved(page)
        assert stored_labels(study, name) == typed
        page.goto(f"{proxy}/")
        expect(page).to_have_url(re.compile(r"\?rater=[0-9a-f]{8}$"))
        expect(page.locator(".st-key-bar")).to_have_count(0)
        page.close()

    for path in (urlsplit(server.lead_link).path, "/", "/favicon.png"):
        for headers in ({}, {"X-User": " "}, {"X-User": "owner@example.org", "x-user": "other"}):
            reply = ask(server, path, **headers)
            assert (reply.status, "Sign in first" in reply.text) == (403, True)
    seen = [(e.event, e.person, e.detail.rpartition(" ")[2]) for e in Study(study).access()[2:]]
    assert seen == [
        ("refused", name, "rater-b@example.org."),
        ("refused", "lead", "rater-b@example.org."),
        ("signed in", "lead", "owner@example.org."),
        ("downloaded", "lead", "owner@example.org."),
        ("signed in", name, "rater-a@example.org."),
    ]
