import pytest

from annotator.errors import AnnotatorError
from tests.studies import population, study_of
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
