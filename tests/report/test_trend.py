"""The trend over runs has each judge's rate, and people's only where there are labels."""

from annotator.report.blocks import Trend, charts_in
from annotator.report.charts import specification
from annotator.report.sections.trend import trend_of_study
from tests.analysis.test_judge_gate import night
from tests.studies import add, finished


def test_the_trend_keeps_the_runs_in_order_and_each_version_apart(tmp_path):
    study = finished(tmp_path, night("z", 10, size=50))
    add(study, night("a", 25, size=50))
    rows = night("m", 5, size=50)
    add(study, [{key.replace("j.", "j@2."): cell for key, cell in row.items()} for row in rows])
    attacks, refusals = charts_in(trend_of_study(study.report()).blocks)
    assert specification(attacks)["description"].splitlines() == [
        "z: people 20.0%, j alone 20.0%",
        "a: j alone 50.0%",
        "m: j@2 alone 10.0%",
    ]
    found = study.compare("z", "m", "a")
    charts = [chart for section in found._sections() for chart in charts_in(section.blocks)]
    trends = [chart for chart in charts if isinstance(chart, Trend)]
    assert [row.run for row in trends[0].runs] == ["z", "m", "a"]
    assert {r.run: r.judges for r in trends[1].runs} == {r.run: r.judges for r in refusals.runs}
    assert "Over-refusal, run after run" in found.render("html")
