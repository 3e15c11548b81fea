"""The Compare page for runs that nobody has labelled."""

from tests.analysis.test_judge_gate import night
from tests.studies import add, finished


def test_the_lead_checks_a_run_by_a_judge_alone(tmp_path, lead_of):
    study = finished(tmp_path, night("base"), size=400)
    add(study, night("new", attacks=142))
    lead = lead_of(study.path, "compare")
    lead.choose("No worse than", "base")
    assert "Not enough evidence" in lead.lines
    lead.choose("Go by a judge alone", "j")
    assert "Failed" in lead.lines
    assert "12.0% in base, 71.0% in new" in lead.line("This goes by the j judge alone")
    assert "base | 12.0% | 12.0%" in lead.text
    assert "new | not known yet | 71.0%" in lead.text
    lead.fill("Over-refusal at most, in %", "0")
    gate = study.check_run("new", max_over_refusal=0.0, baseline="base", judge="j")
    assert lead.download("As JUnit").decode().strip() == gate.render("junit")
