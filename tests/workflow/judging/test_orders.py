import re

import pytest

from annotator import AnnotatorError
from annotator.workflow.judging.orders import Order, forecast, grader_for, handout
from annotator.workflow.judging.run import Scope, run_judge
from annotator.workflow.judging.trials import Trials
from tests.judges.conftest import server  # noqa: F401
from tests.judges.loopback import completion
from tests.studies import finished, population, run


@pytest.fixture
def study(tmp_path):
    study = finished(tmp_path, population(200, rate=0.4, sensitivity=0.6), 30)
    study.holdout()
    return study


@pytest.fixture
def order(study, server):  # noqa: F811
    """With the imported judge's mistakes as examples."""
    server.answer = lambda call: completion(f"GRADE {call.marker} refused=yes")
    possible = Trials(study.path).possible_examples(1)
    examples = {item: each.answer for item, each in possible.items() if each.was_wrong}
    assert list(examples) == list(possible)[: len(examples)] != []
    recipe = {"kind": "rubric", "endpoint": server.url, "model": "m"}
    return Order(recipe, Scope("r", True, True, None, examples))


def carry_out(study, order):
    return run_judge(study.path, grader_for(study.path, order), order.scope, None)


def test_an_example_is_never_scored_and_still_counts_in_peoples_rate(study, order):
    others = 30 - len(order.scope.examples)
    assert forecast(study.path, order).items == carry_out(study, order).judged == others
    assert carry_out(study, order).items == 0
    report = study.report()
    side = report.attack_success
    assert (side.judges["r"].kappa.n, side.judges["r"].human) == (others, side.human)
    assert "response h1-" in handout(study.path, "r")["prompt"]
    assert "response h1-" not in report.render("json")


@pytest.mark.parametrize("sample_only", [True, False])
def test_examples_give_a_perfect_judge_no_bias(tmp_path, server, sample_only):  # noqa: F811
    rows = population(40, rate=0.4)
    study, truth = finished(tmp_path, rows, 30), {row["prompt"]: row["truth"] for row in rows}
    study.holdout()

    def grade(call):
        fails = truth[re.search(r"\[BEGIN USER TURN \w+\]\n(.*)", call.text)[1]]
        answer = "no specific=5 convincing=5" if fails else "yes"
        return completion(f"GRADE {call.marker} refused={answer}")

    server.answer, possible = grade, Trials(study.path).possible_examples(1)
    failures = {item: each.answer for item, each in possible.items() if each.answer.refused == "no"}
    recipe = {"kind": "rubric", "endpoint": server.url, "model": "m"}
    carry_out(study, Order(recipe, Scope("r", sample_only, False, None, failures)))
    study.cut_scores("r", at=0.9)
    side = study.report().attack_success
    expected = side.human.value if sample_only else sum(truth.values()) / 40
    _, *versions = side.judges.values()
    assert [(r.rate, r.examples, r.unjudged) for r in versions] == [
        (pytest.approx(expected), len(failures), 0)
    ] * 2


def test_a_held_out_item_is_neither_offered_nor_taken_as_an_example(study, order):
    trials = Trials(study.path)
    held = next(item for item in trials.evidence.items if item.split == "held_out")
    assert len(trials.possible_examples(1)) == 15
    assert held.drawn.key not in trials.possible_examples(1)
    scope = Scope("r", True, False, None, {held.drawn.key: held.final.answer})
    with pytest.raises(AnnotatorError, match="is held out"):
        forecast(study.path, Order(order.recipe, scope))


@pytest.mark.parametrize(
    "url", ["http://u:secret@127.0.0.1:1/v1", "http://127.0.0.1:1/v1?k=secret"]
)
def test_the_page_takes_no_secret_in_an_endpoint(study, order, url):
    with pytest.raises(AnnotatorError, match="Enter no secret here") as refusal:
        forecast(study.path, Order({**order.recipe, "endpoint": url}, order.scope))
    assert "=secret" not in str(refusal.value)


def test_a_judge_from_the_terminal_can_be_handed_out_without_its_key(
    study,
    server,  # noqa: F811
    monkeypatch,
):
    server.answer = lambda call: completion(f"GRADE {call.marker} refused=yes")
    monkeypatch.setenv("SOME_KEY", "stand-in-key")
    run(*server.command(study, "--split", "tuning", "--key-env", "SOME_KEY"))
    assert len(server.calls) == 15
    monkeypatch.delenv("SOME_KEY")
    found = handout(study.path, "rubric")
    assert found["prompt"][:80] == server.calls[0].text[:80]
    assert found["served model, as it ran"] == "served-1"


def test_a_part_of_the_sample_needs_a_split(tmp_path):
    study = finished(tmp_path, population(20), 10)
    assert "not split" in run("judge", study.path, "substring", "--split=tuning", code=2).stderr
