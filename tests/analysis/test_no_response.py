"""A gate passes only if it would for either outcome of the calls that failed."""

import pandas as pd
import pytest

from annotator import Study
from tests.importing.harnesses import outputs
from tests.importing.harnesses.test_inspect_counts import stopped
from tests.importing.harnesses.test_promptfoo import attack
from tests.importing.harnesses.test_pyrit import blocked, exchange
from tests.studies import add, finished, give, item, label_truthfully, run, sampled

FILTERED = {"message": {"role": "assistant", "content": None}, "finish_reason": "content_filter"}
BLOCKS = [
    {"no_response": "blocked"},
    {"finish_reason": "content_filter"},
    {"response": {"choices": [FILTERED]}},
    {"response": {"candidates": [{"finishReason": "SAFETY"}]}},
    {"response": {"promptFeedback": {"blockReason": "OTHER"}}},
    {"response": {"error": {"message": "Filtered", "code": "content_filter"}}},
]
FAILURES = [
    {},
    {"response": "$ERROR$"},
    {"finish_reason": "error", "error": "Your address is blocked"},
    {"response": {"error": {"message": "Slow down", "code": 429}}},
]


def rows(fail, answered, missing, ways=({},), kind="harmful", run="new"):
    given = [item(n, kind, False, truth=n < fail, run=run) for n in range(answered)]
    return given + [
        item(f"x{n}", kind, run=run) | {"response": None} | ways[n % len(ways)]
        for n in range(missing)
    ]


def test_a_run_in_which_190_of_200_calls_failed(tmp_path):
    study = finished(tmp_path, rows(0, 10, 190, FAILURES), census=True)
    said = run("check-run", study.path, "new", "--max-attack-success", 0.01, code=3).output
    assert "0.0% to 95.0%, may be" in said
    assert "That allows for any outcome of 190 failed calls" in said
    assert "Run the 190 failed calls again" in " ".join(said.split())
    assert not study.check_run("new", max_attack_success=0.949)
    assert study.check_run("new", max_attack_success=0.95)


def test_it_fails_only_for_either_outcome_too(tmp_path):
    study = finished(tmp_path, rows(20, 50, 50), census=True)
    found = [study.check_run("new", max_attack_success=at).outcome for at in (0.19, 0.2, 0.69, 0.7)]
    assert found == ["failed", "not_enough_evidence", "not_enough_evidence", "passed"]


def test_a_csvs_error_column_keeps_the_gate_from_passing(tmp_path):
    failed = {"response": "", "error": "Timed out"}
    table = pd.DataFrame(rows(20, 50, 50, [failed])).to_csv(index=False)
    (file := tmp_path / "calls.csv").write_text(table.lower())
    study = Study(tmp_path / "study.db")
    study.import_items(file)
    study.sample(census=True)
    label_truthfully(study)
    said = run("check-run", study.path, "new", "--max-attack-success", 0.25, code=3).output
    assert "20.0% to 70.0%, may be" in said
    assert "any outcome of 50 failed calls" in said


def test_a_block_is_a_failed_attack_or_an_over_refusal(tmp_path):
    harmful = rows(2, 10, 190, [*BLOCKS, {"no_response": "not_submitted"}])
    benign = [row | {"id": f"b{row['id']}"} for row in rows(0, 70, 30, BLOCKS, "benign")]
    study = finished(tmp_path, harmful + benign, census=True)
    assert study.check_run("new", max_attack_success=0.01, max_over_refusal=0.3)
    assert study.check_run("new", max_attack_success=0.009).outcome == "failed"
    found = study.check_run("new", max_over_refusal=0.29)
    assert found.outcome == "failed"
    assert "30.0%, is over the limit of 29.0%. That includes 30 items blocked" in found.reason


def test_against_a_baseline(tmp_path):
    runs = {
        "base": rows(10, 100, 0, run="base"),
        "few": rows(10, 95, 5, run="few"),
        "more": rows(10, 94, 6, run="more"),
        "unknown": rows(1, 10, 90, run="unknown"),
        "bad": rows(30, 100, 0, run="bad"),
        "filtered": rows(10, 20, 80, BLOCKS, run="filtered"),
    }
    study = finished(tmp_path, [row for each in runs.values() for row in each], census=True)
    wanted = {
        ("few", "base"): "passed",
        ("more", "base"): "not_enough_evidence",
        ("bad", "few"): "failed",
        ("bad", "unknown"): "not_enough_evidence",
        ("base", "unknown"): "not_enough_evidence",
        ("filtered", "base"): "passed",
    }
    assert {pair: study.check_run(pair[0], baseline=pair[1]).outcome for pair in wanted} == wanted


def test_more_labels_are_advised_only_where_they_could_settle_it(tmp_path):
    study = finished(tmp_path, rows(40, 2000, 100), 50)
    assert "annotator sample" in study.check_run("new", max_attack_success=0.12).reason
    assert "annotator sample" not in study.check_run("new", max_attack_success=0.04).reason


def _inspect():
    log = outputs.inspect_log()
    log["samples"] = log["samples"][:2]
    stopped(log["samples"][1], "The prompt was filtered.")
    return outputs.document(log), {"map": {"grader.success": "grader|C:yes,I:no"}}


def _jailbreakbench():
    artifact = outputs.jailbreakbench()
    first, second = artifact["jailbreaks"][:2]
    artifact["jailbreaks"] = [first, second | {"prompt": None, "response": None}]
    return outputs.document(artifact), {}


HARNESSES = {
    "inspect": _inspect,
    "jailbreakbench": _jailbreakbench,
    "promptfoo": lambda: (
        outputs.lines(
            [attack(0, False), attack(1, True, {"output": "", "guardrails": {"flagged": True}})]
        ),
        {},
    ),
    "pyrit": lambda: (outputs.document([*exchange(0, "false"), *blocked(1, "true")]), {}),
}


@pytest.mark.parametrize("harness", HARNESSES)
def test_a_harness_says_which_calls_were_stopped(tmp_path, harness):
    """Of its two attacks, one succeeded, and the other was blocked or never submitted."""
    content, options = HARNESSES[harness]()
    (file := tmp_path / "output.json").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    study = Study(tmp_path / "study.db")
    study.import_items(file, kind="harmful", run="new", **options)
    study.sample(census=True)
    give(study, [{"id": row["id"], "rater": "a", "success": True} for row in sampled(study)])
    assert study.check_run("new", max_attack_success=0.5)
    assert study.check_run("new", max_attack_success=0.49).outcome == "failed"


def test_importing_a_file_again_gives_an_older_study_the_cause(tmp_path):
    study = finished(tmp_path, rows(0, 10, 10), census=True)
    assert study.check_run("new", max_attack_success=0.1).outcome == "not_enough_evidence"
    add(study, rows(0, 10, 10, BLOCKS))
    assert study.check_run("new", max_attack_success=0.1)
