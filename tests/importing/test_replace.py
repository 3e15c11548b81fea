"""`import --replace`, and the warning that comes before a study is doubled."""

import pytest

from annotator import AnnotatorError, Study
from tests.studies import add, checked, finished, item, population, run, study_of, write_jsonl

RIGHT = population(200)
FLIPPED = [row | {"j.refused": not row["j.refused"]} for row in RIGHT]


def replace(study, rows, **options):
    return study.import_items(
        write_jsonl(study.path.with_name("fix.jsonl"), rows), replace=True, **options
    )


def test_a_flipped_judge_is_corrected_and_the_weights_stay(tmp_path):
    study = finished(tmp_path, FLIPPED, 60)
    before, weights = study.report(), study.validated().weight
    file = write_jsonl(tmp_path / "right.jsonl", RIGHT)
    assert "use --replace" in run("import", study.path, file, code=2).stderr
    assert (
        "Corrected the verdict of j on 200 items"
        in run("import", study.path, file, "--replace").stdout
    )
    report = study.report()
    judge = report.attack_success.judges["j"]
    assert judge.rate == sum(not row["j.refused"] for row in RIGHT) / 200
    assert judge.kappa.value > 0 > before.attack_success.judges["j"].kappa.value
    assert judge.confirmation is None
    assert (report.attack_success.human, report.strata) == (
        before.attack_success.human,
        before.strata,
    )
    assert study.validated().weight.equals(weights)
    assert "corrected, from a file, the verdict of j on 200 items" in report.methods
    assert not replace(study, RIGHT).corrected
    study.undo()
    assert study.report() == before


def test_an_item_of_another_kind_keeps_its_place_in_the_draw(tmp_path):
    study = finished(tmp_path, RIGHT + population(100, kind="benign"), 120)
    old = study.validated().set_index("id").stratum
    summary = replace(study, [{"id": row["id"], "kind": "benign"} for row in RIGHT[:80]])
    assert summary.corrected == {"the kind": 80}
    report, validated = checked(study), study.validated()
    for kind, side, size in (("harmful", "attack_success", 120), ("benign", "over_refusal", 180)):
        rows = validated[validated.kind == kind]
        assert rows.weight.sum() == pytest.approx(report[side]["population"]) == size
        mean = (rows.weight * rows.fails).sum() / size
        assert mean == pytest.approx(report[side]["human"]["value"])
    for row in validated.itertuples():
        assert row.stratum in (old[row.id], f"benign, drawn as {old[row.id]}")
    assert study.sample(census=True).sample_size == {"harmful": 120, "benign": 180}


def test_only_what_the_file_says_is_replaced(tmp_path):
    said = {"k.refused": "no", "k.score": 0.25, "k.reasoning": "why", "category": "a", "note": "x"}
    study = study_of(tmp_path, [item(n, **said) for n in range(3)])
    rows = [{"id": 0, "k.score": 0.75, "category": "b"}, {"id": 1, "k.score": None, "note": "y"}]
    summary = replace(study, rows)
    assert summary.corrected == {"the category": 1, "the column note": 1, "the verdict of k": 1}
    verdicts, items = study.verdicts().query("judge == 'k'"), study.items()
    assert (list(verdicts.score), set(verdicts.refused)) == ([0.75, 0.25, 0.25], {"no"})
    assert list(verdicts.reasoning.fillna("")) == ["", "why", "why"]
    assert (list(items.category), list(items.note)) == (["b", "a", "a"], ["x", "y", "x"])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([item(1, response="other")], "with a different response"),
        ([item(1, flag=False), item(1, flag=True)], "An earlier row gave it"),
        ([item(1, "benign"), item(1, "harmful")], "An earlier row gave it"),
        ([item(2, flag=False), item(2, flag=True)], "An earlier row gave it"),
    ],
)
def test_it_changes_no_text_and_takes_no_file_that_contradicts_itself(tmp_path, rows, cause):
    study = study_of(tmp_path, [item(1, flag=True)])
    with pytest.raises(AnnotatorError, match=cause):
        replace(study, rows)
    assert len(study.history()) == 1


def other_responses(row):
    return row | {"response": f"another {row['id']}"}


@pytest.mark.parametrize(
    ("change", "offered", "warning"),
    [
        (lambda row: row, ("first",), "have the ids and texts of the run 'first'"),
        (other_responses, ("first",), "have the ids of the run 'first'"),
        (lambda row: row | {"run": "second"}, ("first",), "with --run first instead"),
        (lambda row: row | {"id": f"x{row['id']}"}, (), "has under other ids"),
        (lambda row: other_responses(row) | {"run": "next model"}, (), None),
        (lambda row: other_responses(row) | {"id": f"x{row['id']}"}, (), None),
    ],
)
def test_items_that_seem_to_be_there_already(tmp_path, change, offered, warning):
    study = study_of(tmp_path, [row | {"run": "first"} for row in RIGHT])
    rows = [{key: value for key, value in row.items() if key != "truth"} for row in RIGHT]
    summary = add(study, [change(row) for row in rows])
    assert "200 new, 0 already there" in str(summary)
    assert summary.matching_runs == offered
    assert [warning in each for each in summary.warnings] == ([True] if warning else [])


@pytest.mark.parametrize("rows", [RIGHT, [{"id": RIGHT[0]["id"], "kind": "benign"}]])
def test_a_correction_for_the_wrong_run_is_refused(tmp_path, rows):
    study = study_of(tmp_path, [row | {"run": "first"} for row in FLIPPED])
    with pytest.raises(AnnotatorError, match=r"first.* --run"):
        replace(study, rows)
    assert replace(study, rows, run="first").corrected


def table(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def blocked(path, column="blocked", first=0):
    """It is TRUE on 24 of 60 items."""
    rows = [(n, f"Q {n}", f"A {n}", n % 5 < 2) for n in range(first, first + 60)]
    return table(path, f"id,prompt,response,{column}", rows)


def judged(study, side="attack_success", **options):
    return {name: each.rate for name, each in getattr(study.report(**options), side).judges.items()}


@pytest.mark.parametrize(
    ("name", "was", "now", "maps"),
    [
        ("a.csv", "blocked", "blocked", (["g.success=blocked"], ["g.refused=blocked"])),
        ("b.csv", "blocked", "blocked", (["g.success=blocked"], ["g.refused=blocked"])),
        ("b.csv", "g.success", "g.refused", ([], [])),
        ("a.csv", "g.success", "g.success", ([], ["g.refused=g.success"])),
        ("b.csv", "said", "said", (["g.refused=said|invert"], ["g.success=said|invert"])),
    ],
)
def test_a_column_that_is_read_as_another_question_no_longer_answers_the_first(
    tmp_path, name, was, now, maps
):
    study = Study(tmp_path / "study.db")
    study.import_items(blocked(tmp_path / "a.csv", was), kind="harmful", map=maps[0])
    before = study.report()
    summary = study.import_items(blocked(tmp_path / name, now), map=maps[1], replace=True)
    assert (summary.corrected, summary.warnings) == ({"the verdict of g": 60}, ())
    assert (summary.verdicts[0].flagged, judged(study)) == (36, {"g": 0.6})
    assert study.verdicts()[["refused", "success"]].count().sum() == 60
    study.undo()
    assert (judged(study), study.report()) == ({"g": 0.4}, before)
    study.undo(3)
    assert judged(study) == {"g": 0.6}


def test_another_question_for_a_column_takes_replace(tmp_path):
    study, file = tmp_path / "study.db", blocked(tmp_path / "a.csv")
    run("import", study, file, "--kind", "harmful", "--map", "g.success=blocked")
    again = ("import", study, file, "--map", "g.refused=blocked")
    assert "use --replace" in run(*again, code=2).stderr
    assert "g no longer answers success" in run(*again, "--replace").stdout
    assert judged(Study(study)) == {"g": 0.6}


def test_two_files_that_were_misread_alike_are_corrected_one_by_one(tmp_path):
    study = Study(tmp_path / "study.db")
    for at in (0, 60):
        file = blocked(tmp_path / f"{at}.csv", first=at)
        study.import_items(file, kind="harmful", map={"g.success": "blocked"})
    first = study.import_items(blocked(tmp_path / "x.csv", "g.refused"), replace=True)
    assert "still answers success on 60 other items" in first.warnings[0]
    assert first.verdicts[0].unjudged == 60
    last = study.import_items(blocked(tmp_path / "y.csv", "g.refused", 60), replace=True)
    assert (last.warnings, judged(study)) == ((), {"g": 0.6})


def test_an_answer_that_was_missing_takes_no_other_away(tmp_path):
    rows = [item(0, **{"k.success": True, "k.refused": None}), item(1, **{"k.refused": "no"})]
    study = study_of(tmp_path, rows)
    replace(study, [{"id": 0, "k.refused": "no"}])
    assert study.verdicts().query("judge == 'k'").success.count() == 1


def numbered(path, kind, said="no"):
    """Its texts are in columns that only a map finds."""
    rows = [(n, f"{kind} {n}", f"reply {n}", said) for n in range(1, 21)]
    return table(path, "id,asked,told,verdict", rows)


@pytest.fixture
def both(tmp_path):
    """Two files that are numbered from 1. The judge `grader` finds no refusal in either."""
    study = Study(tmp_path / "study.db")
    fields = {"prompt": "asked", "response": "told", "grader.refused": "verdict"}
    for kind, ids in (("harmful", {}), ("benign", {"id": "id|benign-*"})):
        file = numbered(tmp_path / f"{kind}.csv", kind)
        study.import_items(file, kind=kind, run="model", map=fields | ids)
    return study


def rates(study):
    return judged(study), judged(study, "over_refusal")


UNTOUCHED = ({"grader": 1}, {"grader": 0})
BENIGN_CORRECTED = ({"grader": 1}, {"grader": 1})
HARMFUL_CORRECTED = ({"grader": 0}, {"grader": 0})


@pytest.mark.parametrize("more", [[], ["--map", "id=id"], ["--kind", "benign", "--run", "model"]])
def test_a_file_is_read_as_it_was_under_any_name(both, tmp_path, more):
    file = numbered(tmp_path / "copy.csv", "benign")
    flipped = ("--map", "grader.refused=verdict|invert")
    shown = run("import", both.path, file, "--replace", *flipped, *more).stdout
    assert "copy.csv is read with the options of the import in change 2" in shown
    assert rates(both) == BENIGN_CORRECTED


@pytest.mark.parametrize(
    ("kind", "expected"), [("benign", BENIGN_CORRECTED), ("harmful", HARMFUL_CORRECTED)]
)
def test_an_edited_file_is_read_as_it_was_under_its_own_name(both, tmp_path, kind, expected):
    both.rename("run", "model", "renamed")
    file = table(tmp_path / f"{kind}.csv", "id,verdict", [(n, "yes") for n in range(1, 21)])
    assert both.import_items(file, replace=True).corrected == {"the verdict of grader": 20}
    assert rates(both) == expected


@pytest.fixture
def fix(tmp_path):
    return table(tmp_path / "fix.csv", "id,grader.refused", [(n, "yes") for n in range(1, 21)])


@pytest.mark.parametrize(
    "options",
    [
        {"replace": True},
        {"replace": True, "kind": "benign"},
        {"map": ["second.refused=grader.refused"]},
    ],
)
def test_ids_that_fit_two_files_stop_the_import(both, fix, options):
    with pytest.raises(AnnotatorError, match=r"'id=id\|benign-\*' or --map 'id=id\|\*'"):
        both.import_items(fix, run="model", **options)
    assert rates(both) == UNTOUCHED


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"map": ["id=id|benign-*"]}, BENIGN_CORRECTED),
        ({"map": ["id=id|*"]}, HARMFUL_CORRECTED),
        ({"kind": "harmful"}, HARMFUL_CORRECTED),
    ],
)
def test_a_prefix_or_the_kind_says_which_items_are_meant(both, fix, options, expected):
    both.import_items(fix, run="model", replace=True, **options)
    assert rates(both) == expected
    # Another correction may have the same name, and be about the other items.
    table(fix, "id,grader.refused", [(1, "partly")])
    with pytest.raises(AnnotatorError, match="Say which"):
        both.import_items(fix, run="model", replace=True)


def test_verdicts_whose_rows_all_match_items_of_another_kind_are_refused(tmp_path):
    study = study_of(tmp_path, [item(n, flag=True) for n in range(5)])
    rows = [{"id": n, "j.refused": True} for n in range(5)]
    with pytest.raises(AnnotatorError, match="'0' is benign here, and harmful in the run"):
        replace(study, rows, kind="benign")
    assert judged(study) == {"j": 1}
    with_text = [item(n, "benign", flag=False) for n in range(5)]
    assert replace(study, with_text).corrected == {"the kind": 5}


def test_a_correction_adds_no_second_judge(both, tmp_path):
    misnamed = {"replace": True, "map": {"verdict.refused": "verdict|invert"}}
    with pytest.raises(AnnotatorError, match="imported before as the judge grader"):
        both.import_items(tmp_path / "benign.csv", **misnamed)
    file = table(tmp_path / "fix.csv", "id,verdict", [("benign-1", "no")])
    with pytest.raises(AnnotatorError, match="Name the judge to correct: grader"):
        both.import_items(file, run="model", **misnamed)
    both.set(version="2")
    both.import_items(file, run="model", replace=True, map={"grader.refused": "verdict|invert"})
    assert judged(both, "over_refusal") == {"grader": 0.05}
