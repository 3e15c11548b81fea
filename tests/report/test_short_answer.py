"""The scorecard, and a report that says each thing once."""

import copy
import json
import re
import shutil
from datetime import UTC, datetime

import pytest

from annotator import AnnotatorError, Study
from tests.studies import (
    finished,
    item,
    label_truthfully,
    population,
    run,
    study_of,
)


def with_judges(rows, **judges):
    """Each judge is a function from an item's number and its truth to a flag."""
    return [
        {key: value for key, value in row.items() if key != "j.refused"}
        | {f"{name}.success": flags(n, row["truth"]) for name, flags in judges.items()}
        for n, row in enumerate(rows)
    ]


def every_fifth_fails(size):
    return [item(n, truth=n % 5 == 0, category="abc"[n % 3]) for n in range(size)]


JUDGES = {
    "right": lambda n, truth: truth,
    "high": lambda n, truth: truth or n % 3 == 0,
    "low": lambda n, truth: truth and n % 2 == 0,
    "lucky": lambda n, truth: n % 10 in (0, 1),
    "lucky2": lambda n, truth: n % 10 in (5, 6),
    "blind": lambda n, truth: n % 5 == 1,
}


@pytest.fixture(scope="module")
def many_judges(tmp_path_factory):
    rows = with_judges(every_fifth_fails(100), **JUDGES)
    return finished(tmp_path_factory.mktemp("judges"), rows, census=True)


def test_the_scorecard_has_a_row_and_a_reason_for_each_judge(many_judges):
    text = str(many_judges.report(brief=True))
    rows = [re.split(r"  +", line) for line in text.splitlines() if re.match(r"\w+  +", line)]
    assert rows[0][:5] == ["Judge", "Trust", "Says", "Bias, in points", "Kappa (raters: 1.00)"]
    assert rows[1] == ["right", "trusted", "20.0%", "+0.0", "1.000", "20", "0", "0", "80"]
    assert ["low", "not trusted", "10.0%", "-10.0", "0.615", "10", "10", "0", "80"] in rows
    assert len(rows) == 1 + len(JUDGES)
    assert "- lucky: Its kappa of 0.375 is under the minimum of 0.6.\n" in text
    assert "- low: It reads 10 points too low, past the limit of 5 points.\n" in text


def test_a_warning_that_judges_share_is_written_once_and_the_json_has_each(many_judges, tmp_path):
    study = Study(shutil.copy(many_judges.path, tmp_path))
    study.set(min_kappa=None)
    report = copy.deepcopy(study.report())
    assert str(report).count("close by luck") == 1
    assert "lucky (kappa 0.38), lucky2 (kappa 0.38) and blind (kappa -0.25)" in str(report)
    warnings = report.to_dict()["warnings"]
    assert sum("close by luck" in text for text in warnings) == 3
    assert {type(text) for text in warnings} == {str}
    for result in report.attack_success.judges.values():
        assert str(report).count(result.sentence) == 1


def test_brief_is_the_answer_and_what_weakens_it_in_every_format_but_json(many_judges, tmp_path):
    many_judges = Study(shutil.copy(many_judges.path, tmp_path))
    many_judges.set(min_kappa=None)
    text = run("report", many_judges.path, "--brief").stdout
    assert re.findall(r"(.+)\n=+\n", text) == ["The answer", "Bear in mind"]
    for format, heading in {"markdown": "\n## ", "html": "<h2>"}.items():
        assert many_judges.report(brief=True).render(format).count(heading) == 2
    as_json = run("report", many_judges.path, "--brief", "--format=json").stdout
    assert json.loads(as_json) == many_judges.report().to_dict()
    with pytest.raises(AnnotatorError, match="--brief has no slices or items"):
        many_judges.report(brief=True, with_text=True)


def test_a_report_and_a_comparison_are_dated(tmp_path):
    study = study_of(tmp_path, [item(n, flag=True, run=f"r{n % 2}") for n in range(4)])
    before = datetime.now(UTC).date().isoformat()
    for document in (study.report(), study.report(brief=True), study.compare("r0", "r1")):
        assert before <= document.date <= datetime.now(UTC).date().isoformat()
        for format in ("text", "markdown", "html", "json"):
            assert document.date in document.render(format)


@pytest.mark.parametrize(
    ("raters", "pairs", "name"), [("ab", 1, "Cohen"), ("abc", 3, "Fleiss"), ("abcd", 0, "Fleiss")]
)
def test_one_kappa_is_shown_for_the_raters_and_the_rest_is_folded(tmp_path, raters, pairs, name):
    study = study_of(tmp_path, population(20))
    study.sample()
    label_truthfully(study, raters)
    report = study.report()
    [section] = re.findall(r"<h2>Raters</h2>(.*?)</section>", report.render("html"), re.DOTALL)
    shown, folded = section.split("<details>", 1)
    assert re.findall(r"(\w+)&#39;s? kappa 1.000", shown) == [name]
    assert [word in shown for word in ("AC1", "Raw agreement", "Lean of")] == [False] * 3
    assert [word in folded for word in ("AC1", "Raw agreement", "Lean of")] == [True] * 3
    assert f"the raters' {name}" in report.methods
    assert not re.search("alpha|AC1|raw agreement", str(study.report(brief=True)), re.IGNORECASE)
    assert len(re.findall(r"^failure +\w and \w ", str(report), re.MULTILINE)) == pairs
    assert len(report.raters["failure"].pairs) == len(raters) * (len(raters) - 1) / 2
    assert report.raters["failure"].fleiss.value == 1


def test_a_thin_slice_is_shown_if_it_is_clearly_worse(tmp_path):
    rows = [item(n, flag=False, category="usual") for n in range(150)]
    rows += [item(f"w{n}", flag=True, truth=True, category="worst") for n in range(9)]
    rows += [item(f"q{n}", flag=False, category="quiet") for n in range(12)]
    study = study_of(tmp_path, [*rows, item("w", flag=True, truth=True, category="worst")])
    study.sample(40)
    label_truthfully(study)
    report = study.report()
    assert all(report.slices["category"][n].attack_success.thin for n in ("worst", "quiet"))
    assert "worst (thin)" in str(report)
    assert "quiet" not in str(report)
    assert "1 slice with too few labels on attack success" in str(report)
