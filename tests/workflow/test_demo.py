from annotator import Study
from tests.studies import checked


def test_the_demo_is_full_at_once_and_leaves_the_visitor_work(tmp_path):
    study = Study.demo(tmp_path / "demo.db")
    report = checked(study)
    judges = report["attack_success"]["judges"]
    assert judges["substring"]["finding"] == "overstates"
    assert abs(judges["rubric"]["bias"]["value"]) < 0.05
    assert report["over_refusal"]["human"]["value"] > 0
    assert "simulated" in report["warnings"][0]
    assert study.labels().simulated.all()
    study.invite("visitor")
    status = study.status()
    assert status.disputed == 3
    assert {rater.name: rater.owed for rater in status.raters}["visitor"] == 16
