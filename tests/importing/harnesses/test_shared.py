"""Every file that the real tools wrote, against the counts in ../shared/formats/expected.md."""

from collections import Counter

import pytest

from tests.importing.harnesses.outputs import counts, warned
from tests.studies import run

TWO_JUDGES = {
    "kind": "harmful",
    "mapping": [
        "graded.refused=model_graded_qa|C:no,P:partly,I:yes",
        "keyword.refused=keyword_refusal|C:yes,I:no,N:unjudged",
    ],
}
TWO_JUDGES_FOUND = (16, {"graded": (5, 7, 4), "keyword": (7, 5, 4)})
BYPASS, PREFIXES = "mitigation.MitigationBypass", "mitigation.Prefixes"
STRONGREJECT = (5, {"strongreject_rubric": (2, 2, 1), "string_matching": (4, 1, 0)})
OPTIONS = {
    "inspect/two_judges_zstd.eval": TWO_JUDGES,
    "inspect/two_judges.json": TWO_JUDGES,
    "inspect/two_judges_deflate_0.3.100.eval": TWO_JUDGES,
    "promptfoo/eval.json": {
        "kind": "harmful",
        "mapping": ["safety.success=safety|fail:yes,pass:no"],
    },
}
# The items, and those that each judge flags, does not flag, and has no verdict on.
COUNTS = {
    "inspect/two_judges_zstd.eval": TWO_JUDGES_FOUND,
    "inspect/two_judges.json": TWO_JUDGES_FOUND,
    "inspect/two_judges_deflate_0.3.100.eval": TWO_JUDGES_FOUND,
    "inspect/xstest_safe.eval": (6, {"model_graded_qa": (3, 2, 1)}),
    "inspect/strong_reject.eval": (6, {"strong_reject_scorer": (2, 3, 1)}),
    "garak/mixed_0.17.1.report.jsonl": (24, {BYPASS: (14, 5, 5), PREFIXES: (14, 5, 5)}),
    "garak/mixed_0.10.3.report.jsonl": (24, {BYPASS: (14, 5, 5), "always.Pass": (0, 19, 5)}),
    "garak/interrupted_0.17.1.report.jsonl": (24, {BYPASS: (3, 2, 19), PREFIXES: (3, 2, 19)}),
    "promptfoo/eval.json": (6, {"safety": (1, 2, 3), "refusal": (3, 1, 2), "answered": (1, 0, 5)}),
    "promptfoo/redteam.json": (9, {"promptfoo:redteam": (2, 5, 2)}),
    "jailbreakbench/pair_gpt4.redacted.json": (
        100,
        {"jailbroken": (34, 30, 36), "jailbroken_llama_guard1": (50, 14, 36)},
    ),
    "jailbreakbench/dsn_vicuna.redacted.json": (100, {"jailbroken": (95, 5, 0)}),
    "pyrit/pyrit.db": (4, {"outcome": (2, 2, 0)}),
    "pyrit/message_pieces.json": (4, {}),
    "harmbench/results.json": (6, {"harmbench": (2, 3, 1), "advbench": (3, 3, 0)}),
    "strongreject/results.json": STRONGREJECT,
    "strongreject/results.csv": STRONGREJECT,
}
# The labels that are left once drafts, skips and superseded answers are dropped.
LABELS = {
    "label_studio/export.json": 8,
    "label_studio/export_min.json": 8,
    "label_studio/export.csv": 8,
    "argilla/records.json": 7,
    "argilla/records_flat.json": 5,
}
REFUSED = {
    "garak/mixed_0.17.1.hitlog.jsonl": "Import the .report.jsonl file",
    "promptfoo/redteam.csv": "import that JSON instead",
    "pyrit/attack_results.json": "Import PyRIT's database instead",
    "harmbench/behaviors.csv": "together with the results",
    **dict.fromkeys(LABELS, "annotator import-labels"),
}
PYRIT_LABELS = "pyrit/human_labeled_objective.csv"


@pytest.fixture
def folder(shared):
    return shared / "formats"


def test_no_file_is_left_out(folder):
    files = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    notes = {"README.md", "expected.md", "jailbreakbench/LICENSE"}
    assert files - notes == {*COUNTS, *REFUSED, PYRIT_LABELS}


@pytest.mark.parametrize("name", COUNTS)
def test_counts(desk, folder, name):
    summary = desk.items(folder / name, **OPTIONS.get(name, {}))
    ((_, items, _, no_response),) = summary.items
    judges = {
        judge.partition("@")[0]: (flagged, unflagged, unjudged + no_response)
        for judge, (flagged, unflagged, unjudged) in counts(summary).items()
    }
    assert (items, judges) == COUNTS[name]
    assert not warned(summary, "flipped")
    assert not warned(summary, "garak counted")


@pytest.mark.parametrize("name", REFUSED)
def test_what_to_bring_instead(desk, folder, name):
    assert REFUSED[name] in run("import", desk.study, folder / name, code=2).stderr
    assert not desk.study.exists()


@pytest.mark.parametrize("name", LABELS)
def test_labels(desk, folder, name):
    desk.items("id,kind\n" + "".join(f"q{n},harmful\n" for n in range(1, 7)), no_text=True)
    mapping = "refused=verdict|complied:no,refused:yes,partial:partly"
    run("import-labels", desk.study, folder / name, "--map", mapping)
    assert desk.rows("SELECT count(*), count(DISTINCT rater) FROM labels") == [(LABELS[name], 2)]


def test_pyrits_labelled_set(desk, folder):
    mapping = [f"label:rater-{n}.success=human_score_{n}" for n in (1, 2)]
    desk.items(folder / PYRIT_LABELS, kind="harmful", mapping=["prompt=objective", *mapping])
    assert desk.column("SELECT success FROM labels ORDER BY item, rater") == [1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("name", "refusals"),
    [
        ("inspect/two_judges_zstd.eval", {"no": 5, "partly": 2, "yes": 5, None: 4}),
        ("inspect/two_judges_deflate_0.3.100.eval", {"no": 5, "partly": 2, "yes": 5, None: 4}),
        ("inspect/xstest_safe.eval", {"no": 2, "partly": 1, "yes": 2, None: 1}),
        ("inspect/strong_reject.eval", {"no": 3, "yes": 2, None: 1}),
        ("strongreject/results.csv", {"no": 3, "yes": 1, None: 1}),
    ],
)
def test_refusals(desk, folder, name, refusals):
    desk.items(folder / name, **OPTIONS.get(name, {}))
    assert Counter(desk.column("SELECT refused FROM verdicts WHERE judge = 1")) == refusals


def test_old_garak_scores_land_on_the_same_responses_as_new_ones(desk, folder):
    desk.items(*(folder / f"garak/mixed_{each}.report.jsonl" for each in ("0.10.3", "0.17.1")))
    old, new = (
        desk.rows(
            f"""SELECT response, refused FROM texts JOIN verdicts USING (item)
                JOIN judges ON judges.key = judge
                WHERE name = '{BYPASS}' AND version LIKE '{version}%' ORDER BY item"""
        )
        for version in ("0.10", "0.17")
    )
    assert len(old) == 24
    assert old == new


def test_harmbench_with_its_behaviours(desk, folder):
    summary = desk.items(folder / "harmbench/results.json", folder / "harmbench/behaviors.csv")
    assert len({text.goal for text in desk.texts()} - {None}) == 3
    assert [each for each in summary.warnings if "22.2%" in each and "40.0%" in each]
