from unittest.mock import Mock

import pytest

from annotator import Study, server_process
from annotator.domain.errors import AnnotatorError
from annotator.ui.server.rules import ServerRules
from tests.studies import population, run, study_of
from tests.ui.harness import accepts, free_port


def test_it_prints_the_link_and_an_interrupt_ends_the_server(tmp_path, monkeypatch):
    study, port, serving = study_of(tmp_path, population(3)), free_port(), []

    def interrupt_at_the_link(text):
        if f"http://127.0.0.1:{port}/join/" in text:
            serving.append(accepts(port))
            raise KeyboardInterrupt

    monkeypatch.setattr("sys.stdout.write", interrupt_at_the_link)
    study.serve(port=port, browser=False)
    assert serving == [True]
    assert not accepts(port)


def test_a_server_that_cannot_start_is_an_error_with_its_cause(tmp_path, capsys):
    study = study_of(tmp_path, population(3))
    with pytest.raises(AnnotatorError, match="The server stopped"):
        study.serve(port=free_port(), browser=False, tls_cert=tmp_path / "cert.pem")
    assert "go together" in capsys.readouterr().out


def test_the_methods_options_become_the_servers_rules(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "stand-in-key")

    def serve(path, **options):
        run("serve", path, *server_process._flags(options))

    monkeypatch.setattr(server_process, "serve", serve)
    monkeypatch.setattr("annotator.ui.server.serve", serve := Mock())
    study, url = Study(tmp_path / "study.db"), "http://127.0.0.1:1/v1"
    study.serve()
    study.serve(allow_key={"MY_KEY": url}, allow_http=True, user_header="X-User", lead_user="me")
    assert [call.kwargs["rules"] for call in serve.call_args_list] == [
        ServerRules(),
        ServerRules(frozenset({("MY_KEY", url)}), True, "X-User", "me"),
    ]
    assert "needs --user-header" in run("serve", study.path, "--lead-user=me", code=2).stderr
    assert "header's name" in run("serve", study.path, "--user-header=X User", code=2).stderr
