import re

import pytest

from annotator import AnnotatorError
from annotator.analysis.trials import Trials
from annotator.judges import background
from annotator.judges.background import Order, forecast, grader_for
from annotator.judges.endpoint import allowed_keys
from annotator.judges.run import Scope, run_judge
from tests.judges.conftest import server  # noqa: F401
from tests.judges.loopback import completion
from tests.studies import finished, population, run
from tests.ui.harness import eventually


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
    with pytest.raises(AnnotatorError, match="been held out"):
        forecast(study.path, Order(order.recipe, scope))


@pytest.mark.parametrize(
    "url", ["http://u:secret@127.0.0.1:1/v1", "http://127.0.0.1:1/v1?k=secret"]
)
def test_the_page_takes_no_secret_in_an_endpoint(study, order, url):
    with pytest.raises(AnnotatorError, match="Enter no secret here") as refusal:
        forecast(study.path, Order({**order.recipe, "endpoint": url}, order.scope))
    assert "=secret" not in str(refusal.value)


def test_an_order_reads_only_a_key_that_is_allowed_for_its_endpoint(study, order, monkeypatch):
    for variable in ("MY_KEY", "OTHER_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, "stand-in-key")
    url = order.recipe["endpoint"]
    keys = allowed_keys([f"MY_KEY={url}/chat/completions"])

    def building(endpoint, variable, kind="rubric"):
        recipe = {"kind": kind, "model": "m", "endpoint": endpoint, "key_env": variable}
        return grader_for(study.path, Order(recipe, Scope("r", True, False), keys))

    assert building(f"{url}/", "MY_KEY")._address.key == "stand-in-key"
    for refused in [
        (url, "OTHER_KEY"),
        (url, "OTHER_KEY", "guard"),
        (url, "UNSET_KEY"),
        (url, "sk-typed-in-by-mistake"),
        (f"{url}/../v2", "MY_KEY"),
        ("http://127.0.0.1:1/v1", "MY_KEY"),
        (url.replace("http", "https"), "MY_KEY"),
        # The key that a command sends there unasked. Building a judge makes no call.
        ("https://api.openai.com/v1", None),
    ]:
        with pytest.raises(AnnotatorError, match="may not send that key") as refusal:
            building(*refused)
        assert "sk-typed" not in str(refusal.value)
    with pytest.raises(AnnotatorError, match=re.escape(f"--allow-key 'MY_KEY={url};true'")):
        building(f"{url};true", "MY_KEY")


def test_the_judges_own_process_checks_the_key_too(study, order, server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("MY_KEY", "stand-in-key")
    job = background.JudgeJob(
        study.path, Order({**order.recipe, "key_env": "MY_KEY"}, order.scope), 1
    )
    assert "may not send that key" in eventually(lambda: job.ending).lines[0]
    assert server.calls == []


def test_the_hubs_token_is_held_back_unless_it_is_allowed(order, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:1")
    monkeypatch.setenv("HF_TOKEN", "stand-in-token")
    monkeypatch.delenv(switch := "HF_HUB_DISABLE_IMPLICIT_TOKEN", raising=False)
    allowed = Order(order.recipe, order.scope, allowed_keys(["HF_TOKEN=http://127.0.0.1:1"]))
    assert [background._environment(each).get(switch) for each in (order, allowed)] == ["1", None]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("MY_KEY", "takes VARIABLE=URL"),
        ("sk-sesame=http://127.0.0.1:1", "takes VARIABLE=URL"),
        ("UNSET_KEY=http://127.0.0.1:1", "UNSET_KEY is not set"),
        ("MY_KEY=127.0.0.1", "must be a URL"),
        ("MY_KEY=http://me:sesame@127.0.0.1:1", "no login"),
    ],
)
def test_a_bad_allowance_stops_the_server(tmp_path, given, cause, monkeypatch):
    monkeypatch.setenv("MY_KEY", "stand-in-key")
    said = run("serve", tmp_path / "study.db", "--allow-key", given, code=2).stderr
    assert (cause in said, "sesame" in said) == (True, False)


def test_a_part_of_the_sample_needs_a_split(tmp_path):
    study = finished(tmp_path, population(20), 10)
    assert "not split" in run("judge", study.path, "substring", "--split=tuning", code=2).stderr
