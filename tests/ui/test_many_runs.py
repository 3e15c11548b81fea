"""The lead's pages on a study that has gained many runs."""

import json

from tests.analysis.test_runs import week
from tests.studies import add, finished


def test_results_opens_on_the_newest_labelled_run_until_the_lead_chooses(tmp_path, lead_of):
    rows = [row for seed, run in enumerate("abc") for row in week(run, seed, 10)]
    study = finished(tmp_path, rows, census=True)
    assert "3 runs pooled" in lead_of(study.path, "results").text

    add(study, week("d", 4, 10))
    lead = lead_of(study.path, "results")
    assert json.loads(lead.download("JSON"))["run"] == "c"
    assert json.loads(lead.open("export").download("JSON"))["run"] is None
    lead.open("results").choose("Run", "All runs").open("export")
    assert json.loads(lead.open("results").download("JSON"))["run"] is None
