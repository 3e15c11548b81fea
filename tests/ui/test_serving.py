"""Starting the server: its settings, its warnings, `streamlit run`, and a TLS proxy."""

import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import annotator.ui
from annotator import Study
from annotator.errors import AnnotatorError
from annotator.ui import server as serving
from annotator.workflow.rating import links
from tests.studies import run
from tests.ui.harness import PATIENCE_SECONDS, accepts, eventually, free_port
from tests.ui.screen import answer_several, saved, start
from tests.workflow.rating.studies import holder, make_study, numbered, stored_labels

APP = Path(annotator.ui.__file__).with_name("app.py")
GUIDE = Path(__file__).parents[2] / "docs" / "serving.md"


def test_starting_loads_nothing_heavy():
    code = "import sys, annotator.ui.server; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    heavy = {"sklearn", "statsmodels", "scipy", "altair", "annotator.ui.lead"}
    assert heavy.isdisjoint(loaded.decode().split())


def test_a_busy_port_and_a_missing_folder_are_errors(common_server, tmp_path):
    with pytest.raises(AnnotatorError, match=f"port {common_server.port}: Address already in use"):
        serving.serve(common_server.study, port=common_server.port, on_ready=print)
    with pytest.raises(AnnotatorError, match="There is no study"):
        serving.serve(tmp_path / "typo" / "study.db", port=0, on_ready=print)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("host", "tls", "warns"),
    [
        ("127.0.0.1", False, False),
        ("::1", False, False),
        ("localhost", False, False),
        ("0.0.0.0", False, True),
        ("192.0.2.7", False, True),
        ("192.0.2.7", True, False),
    ],
)
def test_warning_without_tls(host, tls, warns, capsys):
    serving.warn_if_exposed(host, tls)
    assert ("without TLS" in capsys.readouterr().err) == warns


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


@pytest.fixture
def proxy(common_server, tmp_path):
    """The address of an nginx that runs the `location` block in the guide, with TLS."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not nginx and not os.environ.get("CI"):
        pytest.skip("needs nginx")
    assert nginx, "CI needs nginx"
    certify(tmp_path)
    location = re.search(r"location /rating/ \{.*?\}", GUIDE.read_text("utf-8"), re.DOTALL)[0]
    port = free_port()
    folders = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{
            access_log off; {" ".join(f"{name}_temp_path {name};" for name in folders)}
            proxy_max_temp_file_size 0;
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate cert; ssl_certificate_key key;
                {location.replace("8501", str(common_server.port))}
            }}
        }}""")
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually(lambda: process.poll() is not None or accepts(port))
            yield f"https://127.0.0.1:{port}/rating"
        finally:
            process.kill()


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
