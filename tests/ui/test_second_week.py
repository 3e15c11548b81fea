"""A new run, from its import to the gate, on the lead's pages."""

import json

from tests.analysis.test_identical import checkpoint
from tests.analysis.test_runs import week
from tests.studies import add, finished, label_truthfully, population

NEW = "b **2** &run=a"


def test_a_new_run_is_drawn_from_compared_and_gated(tmp_path, lead_of):
    study = finished(tmp_path, week("a", 1, 20), census=True)
    add(study, week(NEW, 2, 20, rate=0.8))
    lead = lead_of(study.path)
    assert f"Next: Have people label about 40 items of {NEW}." in lead.text
    assert "not known yet" in lead.open("results").choose("Run", "All runs").line(f"{NEW} | ")
    assert f"Drew 40 items of {NEW}" in lead.press("Draw 40 items").text
    label_truthfully(study)

    assert "Attack success, by people" in lead.open("results").choose("Run", NEW).text
    assert json.loads(lead.open("export").download("JSON"))["run"] == NEW

    assert "rise in attack success" in lead.open("compare").text
    assert json.loads(lead.download("JSON")) == study.compare("a", NEW).to_dict()
    lead.fill("Attack success at most, in %", "10")
    assert f"Attack success of {NEW}" in lead.line("is over the limit of 10")


def test_a_checkpoint_is_drawn_from_only_where_it_differs(tmp_path, lead_of):
    base = population(200, run="base")
    study = finished(tmp_path, base)
    add(study, checkpoint(base, 30))
    lead = lead_of(study.path).open("compare")
    assert "use “Draw the items that differ”" in lead.line("Only the responses that differ")
    assert "they give the change in attack success" in lead.press("Draw the items that differ").text
    label_truthfully(study)
    assert "People see a change of +" in lead.open("compare").text
    assert study.compare("base", "new").attack_success.after.method == "range only"
