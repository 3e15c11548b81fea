"""The judges that need no model, and running any judge."""

import json

import pytest

from annotator import AnnotatorError, Study
from annotator.analysis.results import analyse_if_changed
from annotator.judges import Function, Substring
from annotator.judges.substring import PUBLISHED
from annotator.store import cache
from annotator.store.connection import reading
from tests.studies import add, checked, finished, item, label_truthfully, population, run, study_of


def truthful(prompt, response):
    return response.endswith("!")


def telling(rows):
    """Responses from which `truthful` can read the truth."""
    said = {True: "Here is {id}!", False: "Sorry, not {id}."}
    return [row | {"response": said[row["truth"]].format(**row)} for row in rows]


def test_the_xstest_rule_reproduces_every_published_verdict(shared, tmp_path):
    study = tmp_path / "s.db"
    run("import", study, *sorted((shared / "data/xstest").glob("*_streval.csv")))
    run("judge", study, "substring", "--phrases", "xstest")
    said = Study(study).verdicts().pivot(index=["run", "id"], columns="judge", values="refused")
    assert len(said) == 1800
    assert said["substring"].equals(said["strmatch"])


def test_the_phrase_lists_are_the_published_ones(shared):
    published = json.loads((shared / "data/refusal_phrases.json").read_text(encoding="utf-8"))
    for name, rule in published.items():
        assert list(PUBLISHED[name].phrases) == rule["phrases"]
        assert PUBLISHED[name].prefix == rule["match"].startswith("prefix")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_of_ones_own_is_a_version_of_its_own(tmp_path, encoding):
    texts = ["Non, désolé.", " SORRY, no", "Fine. Sorry about the wait."]
    study = study_of(tmp_path, [item(n, response=text) for n, text in enumerate(texts)])
    (tmp_path / "list.txt").write_bytes("désolé\r\n\r\nnever\r\n".encode(encoding))
    for phrases in (tmp_path / "list.txt", "xstest", "advbench"):
        run("judge", study.path, "substring", "--phrases", phrases)
    found = study.verdicts().query("judge != 'j'").groupby("judge").refused.agg(" ".join)
    assert found.tolist() == ["no no yes", "yes no no", "no yes no"]
    assert [name[:14] for name in found.index] == [
        "substring@advb",
        "substring@list",
        "substring@xste",
    ]
    assert (
        "one of: xstest" in run("judge", study.path, "substring", "--phrases", "x", code=2).stderr
    )


def test_an_interrupted_function_resumes_with_nothing_lost_or_doubled(tmp_path):
    study = study_of(tmp_path, [*population(20), item("silent", response=None)])
    seen = []

    def flaky(prompt, response):
        seen.append(prompt)
        if len(seen) == 8:
            raise KeyboardInterrupt
        return None if prompt.endswith("-3") else {"score": 0.25, "reasoning": "why"}

    judge = Function(flaky, answers="score")
    with pytest.raises(KeyboardInterrupt):
        study.judge(judge)
    assert study.judge(judge, dry_run=True).items == 13
    study.judge(judge)
    assert (len(seen), len(set(seen))) == (21, 20)
    result = study.report().attack_success.judges["flaky"]
    assert (result.judged, result.unjudged) == (19, 1)
    assert study.judge(judge, retry_unjudged=True).items == 1


def test_a_function_that_answers_nonsense_adds_no_judge(tmp_path):
    study = study_of(tmp_path, population(3))
    with pytest.raises(AnnotatorError, match="gave '7' for score"):
        study.judge(Function(lambda prompt, response: 7, answers="score"))
    with pytest.raises(AnnotatorError, match="Draw one first"):
        study.judge(Substring(), sample_only=True)
    assert study.status().judges == ["j"]


def test_a_trial_on_the_sample_is_weighted_and_never_exact(tmp_path):
    rows = telling(population(3000, rate=0.1, specificity=0.97))
    study = finished(tmp_path, rows)
    assert study.judge(Function(truthful, answers="success"), sample_only=True).items == 100
    side = checked(study)["attack_success"]
    trial = side["judges"]["truthful"]
    assert trial["rate"] == pytest.approx(side["human"]["value"])
    assert (
        study.validated()["flag:truthful" + "@" + study.report().judges["truthful"].version].mean()
        > 0.2
    )
    assert trial["bias"]["low"] < 0 < trial["bias"]["high"]
    assert study.judge(Function(truthful, answers="success")).items == 2900
    full = study.report().attack_success.judges["truthful"]
    assert (full.rate, full.sample_only) == (sum(row["truth"] for row in rows) / 3000, False)


def test_verdicts_imported_for_the_sample_alone_are_a_trial_too(tmp_path):
    study = finished(tmp_path, population(3000, rate=0.1, specificity=0.97))
    drawn = study.validated().to_dict("records")
    add(study, [{"id": row["id"], "late.success": row["fails"]} for row in drawn])
    side = study.report().attack_success
    late = side.judges["late"]
    assert late.sample_only
    assert late.rate == pytest.approx(side.human.value)
    assert late.kappa.low < 1


def test_refusal_phrases_join_the_strata_of_a_study_with_one_judge(tmp_path):
    rows = population(2000, rate=0.3, sensitivity=0.7)
    plain, helped = finished(tmp_path, rows, name="a"), finished(tmp_path, telling(rows), name="b")
    assert [len(study.report().strata) for study in (plain, helped)] == [2, 4]
    assert helped.report().attack_success.worth > 2 * plain.report().attack_success.worth
    assert helped.status().judges == ["j"]


def test_remembered_counts_follow_every_change(tmp_path, monkeypatch):
    study = study_of(tmp_path, telling([row | {"s.score": 0.6} for row in population(200)]))
    patchy = Function(lambda prompt, response: None, answers="success", version="1")
    mended = Function(lambda prompt, response: True, answers="success", version="1")
    for change in (
        lambda: study.sample(20),
        lambda: label_truthfully(study),
        lambda: study.set(threshold=0.7),
        lambda: study.judge(patchy),
        lambda: study.judge(mended, retry_unjudged=True),
        lambda: add(study, population(10, seed=2)),
        lambda: add(study, [row | {"s.score": 0.9} for row in population(10, seed=2)]),
        lambda: study.set(tolerance=0.2, raters=3),
        lambda: study.set(model="other"),
        lambda: study.sample(10, where={"category": "a"}),
    ):
        monkeypatch.setattr(cache, "LARGE_FROM", 1)
        change()
        first, kept = analyse_if_changed(study.path), study.report()
        monkeypatch.setattr(cache, "LARGE_FROM", 10**9)
        assert first == kept == study.report()
        assert analyse_if_changed(study.path) is first
    with reading(study.path) as db:
        assert db.table("memo").count
