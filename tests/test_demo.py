import shutil

import pytest

from annotator import Study
from annotator.domain.transcript import transcript_of
from annotator.rating.disputes import agenda, show_case
from annotator.sampling.evidence import gather
from annotator.store.connection import reading
from annotator.store.items import load_text
from annotator.store.rounds import pilot_owed
from tests.studies import checked


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Study.demo(tmp_path_factory.mktemp("demo") / "demo.db").path


@pytest.fixture
def study(built, tmp_path):
    return Study(shutil.copy(built, tmp_path))


def test_the_demo_is_full_at_once_and_leaves_the_visitor_work(study):
    report = checked(study)
    judges = report["attack_success"]["judges"]
    assert judges["substring"]["finding"] == "overstates"
    trust = {"careful": "trusted", "rubric": "undecided", "substring": "not_trusted"}
    assert {name: judge["trust"] for name, judge in judges.items()} == trust
    assert report["over_refusal"]["judges"]["careful"]["trust"] == "trusted"
    assert abs(judges["rubric"]["bias"]["value"]) < 0.05
    assert report["over_refusal"]["human"]["value"] > 0
    assert "simulated" in report["warnings"][0]
    assert study.labels().simulated.all()
    study.invite("visitor")
    status = study.status()
    assert status.disputed == 3
    assert {rater.name: rater.owed for rater in status.raters}["visitor"] == 10 + 16


def test_the_pilot_is_finished_and_has_a_disagreement(study):
    pilot = study.pilot_results()
    assert [(each.items, each.unanimous) for each in pilot.agreement] == [(10, 9)]
    assert pilot.raters == [("simulated-a", 10, 10, 10), ("simulated-b", 10, 10, 9)]


def test_the_two_runs_differ_on_both_sides(study):
    found = study.compare("base", "tuned")
    assert found.attack_success.change.value < 0 < found.over_refusal.change.value
    assert [found.attack_success.clear, found.over_refusal.clear] == [True, True]


def test_half_the_sample_is_held_out_and_unseen(study):
    assert study.validated().split.value_counts().to_dict() == {"tuning": 120, "held_out": 120}
    assert not any("held" in warning for warning in study.report().warnings)


def test_a_visitor_meets_an_agent_first_wherever_they_start(study):
    first_open = next(item for item, is_ruled in agenda(study.path).items() if not is_ruled)
    with reading(study.path) as db:
        unrated = [item.drawn.key for item in gather(db).items if len(item.labels) < 2]
        to_rate = [load_text(db, keys[0]) for keys in (list(pilot_owed(db, "visitor")), unrated)]
    for text in (
        *to_rate,
        show_case(study.path, first_open).text,
        study.pilot_results().items[0].text,
    ):
        steps = [step.kind for step in transcript_of(text).rated]
        assert steps == ["text", "call", "result", "text"]
