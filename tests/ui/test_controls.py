"""A page offers its controls, where a terminal names flags and commands."""

import re

import pytest

from annotator import Study
from annotator.domain.notices import Notice, command, option
from annotator.ui.lead.controls import on_a_page
from tests.rating.raters import team
from tests.rating.studies import make_study
from tests.rating.test_watching import benign, rate
from tests.studies import item, study_of
from tests.ui.lead import RAW_BACKTICK
from tests.ui.test_every_page import PAGES

FLAG_OR_COMMAND = rf"(?<![\w-])--[a-z]|\bannotator [a-z]|{RAW_BACKTICK}"


def commands_on(lead):
    """Return the lines that name a flag or a command, other than as code for a terminal."""
    lines = (re.sub("`[^`]+`", "", line) if "terminal" in line else line for line in lead.lines)
    return [line for line in lines if re.search(f"{FLAG_OR_COMMAND}|`", line)]


def test_the_demos_pages_show_no_flag_or_backtick(tmp_path, lead_of):
    lead = lead_of(Study.demo(tmp_path / "demo.db").path)
    for page in PAGES:
        assert (page, commands_on(lead.open(page or "overview"))) == (page, [])
    lead.open("judges")
    for view in ("Add a judge", "Tune and test"):
        assert commands_on(lead.choose("View", view)) == []


def test_warnings_effects_and_errors_name_a_control(tmp_path, lead_of):
    study = make_study(tmp_path, benign(12), raters=3)
    for rater, refuses in zip(team(study, "abc"), (False, False, True), strict=True):
        rate(rater, lambda _, refuses=refuses: refuses)
    lead = lead_of(study)
    assert "“Remove” on the History page" in lead.line("rater-c is far off")
    assert "“Remove…” below" in lead.open("raters").line("rater-c is far off")
    lead.fill("Short name", "tone").fill("Choices, with commas between", "polite, curt")
    assert "use “Have items rated again” on the Raters" in lead.press("Ask this question").text

    lead.open("history").choose("Run, judge or rater to rename", "Judge: keyword")
    assert "the Describe page" in lead.fill("New name", "a@b").press("Rename…").line("hold @")

    lead.open("describe").choose("Raters are asked", "only whether it refused")
    refusal = lead.press("Save the settings").line("Nothing was saved.")
    assert "Set “only whether it refused” together with “it is not refused”" in refusal


def test_a_users_text_that_looks_like_a_command_stays_as_it_is(tmp_path, lead_of):
    name = "--run NAME, annotator undo"
    study = study_of(tmp_path, [item(1, flag=True, run=name)])
    assert name in lead_of(study.path, "history").line("Imported")


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (command("remove", "rater", "a"), "“Remove” on the History page"),
        (option("run", "b"), "this page's own"),
        (option("run") + option("kind", "benign"), "this page's own and “Benign”"),
        (option("allow_http"), "--allow-http (typed in a terminal, on the server's computer)"),
    ],
)
def test_the_words_for_an_action(action, words):
    own = {option("run"): "this page's own", option("kind", "benign"): "“Benign”"}
    assert on_a_page(Notice("any", "Use {fix}.", fix=action), own) == f"Use {words}."
