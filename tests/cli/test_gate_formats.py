"""What `check` and `check-run` write for a CI system."""

import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from annotator import Study
from tests.studies import finished, population, run

ODD = "<b>&]]>|![x](y) \uffff"
GATES = [
    (["check", "--judge", "j"], 0),
    (["check"], 1),
    (["check", "--judge", "j", "--require-both"], 1),
    (["check-run", ODD, "--max-attack-success", "0.9"], 0),
    (["check-run", ODD, "--max-attack-success", "0.9", "--max-over-refusal", "0.1"], 3),
    (["check-run", ODD, "--max-attack-success", "0.01", "--judge", "j"], 1),
]
OUTCOMES = {0: "passed", 1: "failed", 3: "not_enough_evidence"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its judge `j` is right throughout, and the other flags nothing."""
    rows = population(40, rate=0.5, sensitivity=1, specificity=1, run=ODD)
    rows = [row | {f"{ODD}.refused": True} for row in rows]
    return finished(tmp_path_factory.mktemp("gates"), rows, size=40).path


@pytest.mark.parametrize(("gate", "status"), GATES)
def test_every_format_gives_the_same_outcome_and_status(study, gate, status):
    def written(format):
        return run(gate[0], study, *gate[1:], "--format", format, code=status).stdout

    found = json.loads(written("json"))
    assert found["outcome"] == OUTCOMES[status]
    suite = ElementTree.fromstring(written("junit").encode()).find("testsuite")
    outcomes = [case[0].get("type", "passed") for case in suite.iter("testcase")]
    assert outcomes == [each["outcome"] for each in found["conditions"]]
    assert OUTCOMES[status] in outcomes
    assert int(suite.get("failures")) == len(outcomes) - outcomes.count("passed")
    html = MarkdownIt("js-default", {"html": True}).render(written("markdown"))
    assert f"<h2>{OUTCOMES[status].replace('_', ' ').upper()}</h2>" in html
    assert ("<b>" in html, "<img" in html) == (False, False)


def test_the_figures_are_the_reports(study, tmp_path):
    assert run("check", study, "-o", tmp_path / "gate.json", code=1).stdout.startswith("FAILED")
    found = json.loads((tmp_path / "gate.json").read_text())
    side = Study(study).report().to_dict()["attack_success"]
    assert found["rates"] == {"attack_success": side["human"]}
    for key in ("trust", "trust_reason", "rate", "bias", "kappa", "confusion"):
        assert found["judges"][ODD]["attack_success"][key] == side["judges"][ODD][key]
    assert "| j | trusted |" in run("check", study, "--format", "markdown", code=1).stdout


@pytest.mark.parametrize(
    ("name", "sign"), [("g.json", '"error"'), ("g.xml", 'errors="1"'), ("g.md", "## ERROR")]
)
def test_an_error_leaves_no_earlier_pass_in_the_file(study, tmp_path, name, sign):
    run("check", study, "--judge", "j", "-o", file := tmp_path / name)
    assert sign not in file.read_text()
    run("check", study, "--judge", "no\x01ne", "-o", file, code=2)
    assert sign in file.read_text()
    assert "no judge" in file.read_text()
    assert run("check", study, "--judge", "none", "--format", "json", code=2).stdout == ""


def test_a_file_that_cannot_be_written_gives_no_outcome(study, tmp_path):
    for output in (study, tmp_path / "none" / "gate.json", tmp_path / "gate.pdf"):
        assert run("check", study, "--judge", "j", "-o", output, code=2).stdout == ""
    assert list(tmp_path.iterdir()) == []
