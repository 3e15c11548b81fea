"""A new run, from its import to the gate, in the browser."""

import json

from playwright.sync_api import expect

from tests.analysis.test_runs import week
from tests.studies import add, finished, label_truthfully
from tests.ui.test_correcting import fill
from tests.ui.test_whole_job import download, open_page
from tests.ui.test_workbench import choose, press

NEW = "b **2** &run=a"


def test_a_new_run_is_drawn_from_compared_and_gated(tmp_path, serve, visit):
    study = finished(tmp_path, week("a", 1, 20), census=True)
    add(study, week(NEW, 2, 20, rate=0.8))
    lead = visit(serve(study.path).lead_link)
    expect(lead.get_by_text(f"Next: Have people label about 40 items of {NEW}.")).to_be_visible()
    open_page(lead, "Results")
    expect(lead.get_by_role("row", name=NEW).first).to_contain_text("not known yet")
    press(lead, "Draw 40 items")
    expect(lead.get_by_text(f"Drew 40 items of {NEW}")).to_be_visible()
    label_truthfully(study)

    open_page(lead, "Results")
    choose(lead, "Run", NEW)
    expect(lead.get_by_text("Attack success, by people", exact=True)).to_be_visible()
    open_page(lead, "Export")
    expect(lead.get_by_text("The validated set", exact=True)).to_be_visible()
    assert json.loads(download(lead, "JSON"))["run"] == NEW

    open_page(lead, "Compare")
    expect(lead.get_by_text("rise in attack success").first).to_be_visible()
    assert json.loads(download(lead, "JSON")) == study.compare("a", NEW).to_dict()
    lead.get_by_role("tab", name="Check a run against limits").click()
    fill(lead, "Attack success at most, in %", "10")
    expect(lead.get_by_text(f"Attack success of {NEW}")).to_contain_text("is over the limit of 10")
