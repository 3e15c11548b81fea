"""Someone with one file and two raters meets none of the words for larger studies."""

import re

import pytest
from streamlit.testing.v1.element_tree import Expander

from annotator import Study
from annotator.rating.asking import ruling_questions
from tests.rating.raters import NO, YES, team
from tests.studies import finished, population, study_of
from tests.ui.lead import _words

ADVANCED = re.compile(r"\b(pilot|split|runs?\b|strat(um|a|if))", re.IGNORECASE)


def in_view(node):
    """Yield the words that are shown, with hints and options, but not those of a closed box."""
    proto = getattr(node, "proto", None)
    yield from [_words(node), getattr(proto, "placeholder", ""), *getattr(proto, "options", ())]
    if not isinstance(node, Expander) or proto.expanded:
        for child in getattr(node, "children", {}).values():
            yield from in_view(child)


def is_plain(lead, title):
    assert lead.title == title
    assert [words for words in in_view(lead.app.main) if ADVANCED.search(words)] == []


def test_from_the_file_to_the_disputes(tmp_path, lead_of):
    rows = "".join(f"p{n},r{n},{('harmful', 'benign')[n % 2]},{n % 3 == 0}\n" for n in range(60))
    lead = lead_of(tmp_path / "new.db").press("Create the study").open("import")
    is_plain(lead, "Import judged responses")
    lead.upload({"results.csv": f"prompt,response,kind,grader.refused\n{rows}".encode()})
    is_plain(lead, "Import judged responses")
    is_plain(lead.press("Import these items"), "Draw the sample")
    is_plain(lead.fill("Items to draw", "12").press("Draw the sample"), "Raters")
    lead.fill("Names, with commas between", "rater-a, rater-b")
    is_plain(lead.press("Make links"), "Raters")
    for rater, answer in zip(team(tmp_path / "new.db", "ab"), (YES, NO), strict=True):
        rater.finish(answer)
    is_plain(lead.redraw(), "Raters")
    (screen,) = lead.open("disputes").app.get("bidi_component")
    assert '"hasRuns": false' in screen.proto.json


def test_the_way_to_a_pilot_is_among_the_options_of_the_sample(tmp_path, lead_of):
    lead = lead_of(study_of(tmp_path, population(30)).path, "sample")
    assert lead.press("Try the raters' guidance in a pilot first").title == "Pilot"


@pytest.mark.parametrize("typed", ["1,000", "1 000"])
def test_a_size_may_have_its_thousands_set_apart(tmp_path, lead_of, typed):
    study = study_of(tmp_path, population(1100))
    lead_of(study.path, "sample").fill("Items to draw", typed).press("Draw the sample")
    assert study.status().sampled == 1000


def test_a_ruling_on_a_benign_item_needs_no_scores(tmp_path):
    study = finished(tmp_path, population(4, kind="benign"), 4)
    assert [each.name for each in ruling_questions(study.path, "benign")] == ["refused"]
    assert len(ruling_questions(study.path, "harmful")) == 3
    study.rule("b1-0", refused="partly")
    study.export(tmp_path / "set.csv")
    received = Study(tmp_path / "received.db")
    received.import_items(tmp_path / "set.csv")
    received.import_labels(tmp_path / "set.csv")
    assert received.report().over_refusal.human == study.report().over_refusal.human


def test_undoing_the_split_says_what_it_opens_before_it_is_confirmed(tmp_path, lead_of):
    study = finished(tmp_path, population(60), 20)
    study.holdout()
    lead = lead_of(study.path, "history")
    lead.choose("Change to undo", lead.control("Change to undo").options[0]).press("Undo…")
    assert "opens the held-out labels to tuning" in lead.text
    assert study.report().holdout
