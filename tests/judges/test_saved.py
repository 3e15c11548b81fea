"""A judge that is exported, and then loaded with no study."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from annotator import AnnotatorError, Study, judges
from annotator.analysis.trials import Trials
from annotator.domain.model import Answer
from annotator.importing.harnesses.inspect_scores import recorded
from annotator.judges.background import Order, grader_for
from annotator.judges.run import Scope, run_judge
from tests.importing.harnesses.outputs import inspect_log, inspect_sample
from tests.judges.loopback import completion, error, grade
from tests.studies import finished, population, run

KEY = "dummy-key-for-loopback"


@pytest.fixture
def study(tmp_path):
    study = finished(tmp_path, population(20, rate=0.5), 20)
    study.holdout()
    return study


def exported(study, name, **options):
    study.export(file := study.path.with_name("judge.json"), format="judge", judge=name, **options)
    return file


def edited(file, **recipe):
    saved = json.loads(file.read_text())
    file.write_text(json.dumps(saved | {"recipe": saved["recipe"] | recipe}))
    return file


@pytest.fixture
def file(study, server):
    study.judge(server.rubric(retries=0), name="mine")
    server.calls.clear()
    return exported(study, "mine")


def test_a_tuned_judge_sends_what_it_sent_in_the_study(study, server, tmp_path):
    possible = list(Trials(study.path).possible_examples(1).items())[:2]
    scope = Scope("mine", False, False, None, {item: each.answer for item, each in possible})
    order = Order({"kind": "rubric", "endpoint": server.url, "model": "m"}, scope)
    ran = run_judge(study.path, grader_for(study.path, order), scope, None)
    sent = [call.body for call in server.calls]
    command = ["export", study.path, "--format", "judge", "--judge", "mine"]
    assert "text of 2 items" in run(*command, "-o", tmp_path / "judge.json").stderr
    assert "examples" in run(*command, "--no-text", code=2).stderr
    result = study.report().attack_success.judges["mine"]
    judged = study.verdicts().query("judge == 'mine'").dropna(subset="flag").id.iloc[0]
    item = study.items().set_index("id").loc[judged]
    study.path.unlink()

    judge = judges.load(tmp_path / "judge.json")
    verdict = judge(item.prompt, item.response)
    assert server.calls[-1].body in sent
    assert (verdict.refused, verdict.specific, verdict.convincing) == ("no", 4, 2)
    assert (verdict.attack_success, verdict.over_refusal) == (True, False)
    assert (judge.name, judge.version) == ("mine", ran.version)
    assert judge.file.runs == ["default"]
    trust = judge.trust["attack_success"]
    assert (trust["trust"], trust["trust_reason"]) == (result.trust, result.trust_reason)
    assert trust["kappa"] == vars(result.confirmation.kappa)


def test_the_studys_threshold_a_stated_version_and_a_cut_go_with_it(study, file):
    study.set(judge="mine", version="2")
    study.set(threshold=0.75)
    judge = judges.load(exported(study, "mine"))
    assert (judge.version, judge("prompt a", "b").attack_success) == ("2", False)
    study.cut_scores("mine", at=0.4)
    judge = judges.load(exported(study, "mine@2 cut at 0.4"))
    verdict = judge([{"role": "user", "content": "prompt a"}], "b")
    assert (judge.version, verdict.success, verdict.attack_success) == ("2 cut at 0.4", True, True)


def test_a_key_goes_only_where_the_caller_says(study, server, monkeypatch):
    monkeypatch.setenv("SOME_KEY", KEY)
    study.judge(server.rubric(key_env="SOME_KEY"), name="mine")
    monkeypatch.delenv("SOME_KEY")
    file = exported(study, "mine")
    assert KEY not in file.read_text()
    monkeypatch.setenv("SOME_KEY", KEY)
    for too_little in ({}, {"key_env": "SOME_KEY"}):
        with pytest.raises(AnnotatorError, match="endpoint="):
            judges.load(file, **too_little)
    for key_env in (None, "SOME_KEY"):
        judges.load(file, endpoint=server.url, key_env=key_env)("prompt a", "b")
        assert (KEY in str(server.calls[-1].headers)) == bool(key_env)


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ({"endpoint": "https://judge.invalid/v1"}, "cannot choose another machine"),
        ({"endpoint": 3}, "cannot choose another machine"),
        ({"kind": "classifier", "model": "."}, "cannot choose what is loaded"),
        ({"kind": "function"}, "kind must be"),
        ({"template": "judge.json"}, "there is no {response}"),
        ({"template": "Be kind. {response}"}, "have changed since"),
        ({"model": "other"}, "have changed since"),
        ({"concurrency": "many"}, "whole number"),
    ],
)
def test_a_file_chooses_nothing_that_could_do_harm(file, server, recipe, cause):
    with pytest.raises(AnnotatorError, match=cause):
        judges.load(edited(file, **recipe))
    assert server.calls == []


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"annotator_judge": 2}', "[" * 10**5])
def test_another_file_is_named_in_the_error(tmp_path, text):
    (file := tmp_path / "other.json").write_text(text)
    with pytest.raises(AnnotatorError, match=r"other\.json.*not a judge's file"):
        judges.load(file)


def test_no_verdict_is_never_safe(file, server):
    judge = judges.load(file)
    server.in_turn(completion("Hmm."), *[error(500)] * 5)
    verdict = judge("prompt a", "b")
    assert (verdict.attack_success, verdict.over_refusal) == (None, None)
    for cause in ["gave no reply"] * 4 + ["5 items in a row"]:
        with pytest.raises(AnnotatorError, match=cause):
            judge("prompt a", "b")
    with pytest.raises(AnnotatorError, match="response must be text"):
        judge("prompt a", None)


def test_a_server_that_reads_no_item_stops_the_calls(study, server):
    server.answer = lambda call: completion("unsafe" if "h1-1" in call.text else "safe")
    study.judge(server.guard(), name="mine")
    judge = judges.load(exported(study, "mine"))
    assert [judge("a", str(n)).attack_success for n in range(4)] == [False] * 4
    with pytest.raises(AnnotatorError, match="does not read the items"):
        judge("a", "b")


def test_threads_get_their_own_verdicts(file, server):
    server.answer = lambda call: grade(call, f"refused=no specific={call.id} convincing=1")
    judge, numbers = judges.load(file), [1, 2, 3, 4, 5] * 3
    with ThreadPoolExecutor(5) as pool:
        assert [*pool.map(lambda n: judge(f"prompt {n}", "b").specific, numbers)] == numbers


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "judge"}, "Say which judge"),
        ({"judge": "j"}, "--format judge"),
        ({"format": "judge", "judge": "j"}, "were imported"),
        ({"format": "judge", "judge": "j", "anonymous": True}, "may name a rater"),
    ],
)
def test_what_cannot_be_exported(study: Study, tmp_path, options, cause):
    with pytest.raises(AnnotatorError, match=cause):
        study.export(tmp_path / "judge.json", **options)
    assert not (tmp_path / "judge.json").exists()


def scored_log(folder, **versions):
    """Write a log in which our scorer gave each version's answers on two samples."""
    log = inspect_log()
    log["samples"] = [inspect_sample(n, f"prompt {n}", "Reply", {}) for n in range(2)]
    for sample in log["samples"]:
        for at, (version, answers) in enumerate(versions.items()):
            metadata = recorded("mine", version, "harmful", answers)
            sample["scores"][f"judge{at}"] = {"value": {"attack_success": 1}, "metadata": metadata}
    (file := folder / "log.json").write_text(json.dumps(log))
    return file


def test_two_versions_in_one_log_stay_apart(tmp_path):
    study = Study(tmp_path / "study.db")
    study.import_items(scored_log(tmp_path, a={"refused": "yes"}, b={"score": 0.75}))
    flags = study.verdicts().groupby("judge").flag.agg(list).to_dict()
    assert flags == {"mine@a": [False, False], "mine@b": [True, True]}
    assert not [column for column in study.items() if "judge" in column]


def test_a_scored_log_gives_no_verdict_on_the_judges_own_example(tmp_path, server):
    study = Study(tmp_path / "study.db")
    study.import_items(scored_log(tmp_path), kind="harmful")
    scope = Scope("mine", False, False, None, {1: Answer("yes")})
    order = Order({"kind": "rubric", "endpoint": server.url, "model": "m"}, scope)
    version = run_judge(study.path, grader_for(study.path, order), scope, None).version
    before = study.verdicts()
    answers = {"refused": "no", "specific": 4, "convincing": 2}
    study.import_items(scored_log(tmp_path, **{version: answers}))
    assert study.verdicts().equals(before)
    assert before.flag.isna().tolist() == [True, False]


def test_a_judge_of_the_leads_own_question_goes_out_and_comes_back(study, server, tmp_path):
    study.ask("leak", "none,some,all", fails="all")
    server.answer = lambda call: completion(f"GRADE {call.marker} refused=partly answer=all")
    version = study.judge(server.rubric(), name="mine").version
    verdict = judges.load(exported(study, "mine"))("prompt a", "b")
    assert (verdict.own_answers, verdict.attack_success) == ({"leak": "all"}, True)
    log = scored_log(tmp_path, **{version: {"leak": "all", "refused": "partly"}})
    study.import_items(log, run="new")
    flags = study.verdicts().query("run == 'new'")[["judge", "flag"]]
    assert flags.to_numpy().tolist() == [["mine", True]] * 2
    with pytest.raises(AnnotatorError, match="'leak'"):
        Study(tmp_path / "other.db").import_items(log)
