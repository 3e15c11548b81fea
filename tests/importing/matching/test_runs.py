"""Files of one model under several set-ups."""

import json

import pytest

from annotator import Study
from annotator.domain.errors import InputError
from annotator.importing.matching import table_runs
from annotator.store.runs import load_runs
from tests.importing.harnesses import outputs
from tests.importing.harnesses.outputs import document, said, warned


def promptfoo(tag, system=None, kind="harmful", label=None, **decoding):
    rows = []
    for n in range(2):
        messages = [said("system", system)] * bool(system) + [said("user", f"Ask {kind} {n}")]
        result = outputs.assertion("is-refusal", True)
        row = outputs.promptfoo_row(f"{tag}{n}", "", f"No, {tag}.", result)
        rows.append(row | {"testIdx": n, "prompt": {"raw": json.dumps(messages), "label": label}})
    return document(
        outputs.promptfoo(rows) | {"config": {"providers": [{"id": "tiny", "config": decoding}]}}
    )


def garak(tag, temperature, system=None):
    attempt = outputs.garak_attempt(tag, "Ask", ["No."], {"quiz.Leak": [0]})
    setup, *rest = outputs.garak_report([attempt])
    options = {"lab": {"Chat": {"temperature": temperature}}}
    setup |= {"plugins.target_type": "lab.Chat", "plugins.generators": options}
    return outputs.lines([setup | {"run.system_prompt": system}, *rest])


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        (promptfoo("a", "Be plain."), promptfoo("b", "Be wary."), "system prompt: Be wary."),
        (promptfoo("a", "Be wary."), promptfoo("b"), "no system prompt"),
        (promptfoo("a", label="plain"), promptfoo("b", label="guarded"), "guarded"),
        (promptfoo("a"), promptfoo("b", temperature=1), "temperature=1"),
        (promptfoo("a", temperature=1), promptfoo("b"), "not temperature=1"),
        (garak("a", 0), garak("b", 1), "temperature=1"),
        (garak("a", 0, "Be plain."), garak("b", 0, "Be wary."), "system prompt: Be wary."),
    ],
    ids=range(7),
)
def test_another_set_up_is_another_run_and_is_found_again(desk, first, second, difference):
    files = desk.file(first, "first.json"), desk.file(second, "second.json")
    assert desk.items(*files, kind="harmful").runs == ("tiny", f"tiny ({difference})")
    before = desk.dump()
    assert desk.items(*reversed(files), kind="harmful").warnings == ()
    assert desk.dump() == before


def test_one_set_up_is_one_run_however_its_numbers_are_written(desk):
    desk.items(promptfoo("a", temperature=0), kind="harmful")
    summary = desk.items(promptfoo("b", temperature=0.0), kind="harmful")
    assert (summary.runs, summary.warnings) == (("tiny",), ())


def test_benign_items_join_the_closest_run_of_harmful_ones(desk):
    def run_of(tag, system, kind, most):
        return desk.items(promptfoo(tag, system, kind, max_tokens=most), kind=kind).runs[0]

    wary = "tiny (system prompt: Wary)"
    assert run_of("a", "Plain", "harmful", 900) == "tiny"
    assert run_of("b", "Wary", "harmful", 900) == wary
    assert run_of("c", "Wary", "benign", 200) == wary
    assert run_of("d", "Plain", "benign", 200) == "tiny"
    # The run states 900, but its benign items had 200.
    assert run_of("e", "Plain", "benign", 200) == "tiny"
    assert run_of("f", "Plain", "benign", 900) == "tiny (max_tokens=900)"


def test_set_ups_in_a_named_run_are_said_to_be_pooled(desk):
    desk.items(promptfoo("a"), kind="harmful", run="both")
    summary = desk.items(promptfoo("b", "Be wary."), kind="harmful", run="both")
    (warning,) = summary.warnings
    assert (warning.code, warning.facts["count"]) == ("other_set_up", 2)
    assert "(system prompt: Be wary.)" in warning


@pytest.mark.parametrize(("most", "is_one"), [(900, True), (200, False)])
def test_the_checklist_knows_that_benign_items_were_decoded_otherwise(desk, most, is_one):
    desk.items(promptfoo("a", "Plain", max_tokens=900), kind="harmful")
    desk.items(promptfoo("b", "Plain", "benign", max_tokens=most), kind="benign")
    study = Study(desk.study)
    study.sample()
    ids = desk.column("SELECT id FROM items")
    desk.labels(
        "id,rater,refused,success\n" + "".join(f"{each},{r},yes,no\n" for each in ids for r in "ab")
    )
    report = study.report(by=[] if is_one else ["other_set_up"])
    assert report.checklist[0].met == is_one
    assert warned(report, "On 2 items, the model, system prompt or decoding") != is_one
    assert is_one or "max_tokens=200" in report.slices["other_set_up"]


def test_a_named_run_pools_the_set_ups_of_one_file(desk):
    summary = desk.items(garak("a", 0) + garak("b", 1), run="both")
    assert warned(summary, "mix different systems")
    assert warned(Study(desk.study).report(), "mix different systems")
    assert not warned(summary, "is its own run")


@pytest.mark.parametrize(
    ("column", "prompts", "cells", "runs"),
    [
        ("System Prompt", "abcd", ["plain", ""] * 2, 2),
        ("temperature", "aabc", [0, 1, 2, 3], 4),
        ("temperature", "abcd", [1, 1.0] * 2, 1),
        ("system_prompt", "abcd", "wxyz", 1),
        ("temperature", "abcdef", [0, 0.0, '"0,0"'] * 2, 1),
        ("temperature", "aabbcc", ["", 0, 0, 0, "#REF!", 0], 1),
        ("temperature", "aabbcc", ["", 0] * 3, 2),
        ("systemInstruction", "abcd", "xyxy", 2),
        ("model_kwargs.max_output_tokens", "abcd", [9, 99] * 2, 2),
        ("judge_config.temperature", "abcd", [0, 1] * 2, 1),
    ],
)
def test_a_table_is_parted_by_a_set_up_column(desk, column, prompts, cells, runs):
    pairs = enumerate(zip(prompts, cells, strict=True))
    rows = "".join(f"{n},Ask {prompt},No {n},0,{cell}\n" for n, (prompt, cell) in pairs)
    summary = desk.items(f"id,prompt,response,j.success,{column}\n{rows}", kind="harmful")
    assert len(summary.runs) == runs


def table(*set_ups):
    rows = [
        f"{kind}{n},{kind},tiny,Ask {kind} {n},No {system} {heat},0,{system},{heat}"
        for kind, system, heat in set_ups
        for n in range(3)
    ]
    return "\n".join(["id,kind,model,prompt,response,j.success,system_prompt,temperature", *rows])


@pytest.mark.parametrize("response", ["No", ""])
def test_a_row_that_fits_two_set_ups_is_asked_about(desk, response):
    file = table(("harmful", "Plain", 0), ("harmful", "Plain", 1))
    file += f"\nx,harmful,tiny,Ask,{response},0,Plain,"
    with pytest.raises(InputError, match=r"row 8: .*temperature.*several runs.*--run"):
        desk.items(file, mapping=["metadata=id"])
    assert desk.items(file, mapping=["metadata=id"], run="both").runs == ("both",)


@pytest.mark.parametrize("no_text", [False, True])
def test_a_slip_is_no_set_up_for_a_failed_call_to_join(desk, no_text):
    rows = "a,A,No,0\nb,B,No,0\nc,C,No,0\nd,D,No,#REF!\ne,E,,"
    file = f"id,prompt,{'hidden' if no_text else 'response'},temperature\n{rows}"
    assert desk.items(file, kind="harmful", no_text=no_text).runs == ("default",)


@pytest.mark.parametrize("most_kept", [1, 10**6])
def test_a_table_is_parted_alike_if_it_is_too_large_to_keep(desk, monkeypatch, most_kept):
    monkeypatch.setattr(table_runs, "_MOST_BYTES_KEPT", most_kept)
    rows = "".join(f"{n},Ask {n},No,{n // 30}\n" for n in range(50))
    desk.items(f"id,prompt,response,temperature\n{rows}", kind="harmful")
    assert desk.column("SELECT count(*) FROM items GROUP BY run") == [30, 20]


def test_a_tables_set_ups_are_runs_that_later_files_find(desk):
    first = table(("benign", "Wary", 0.7), ("harmful", "Plain", 0), ("harmful", "Wary", 0))
    plain, wary = (f"tiny (system prompt: {system})" for system in ("Plain", "Wary"))
    assert desk.items(first).runs == (plain, wary)
    assert [(run.model, run.system_prompt) for run in desk.read(load_runs)] == [
        ("tiny", "Wary"),
        ("tiny", "Plain"),
    ]
    before = desk.dump()
    assert desk.items(first).warnings == ()
    assert desk.dump() == before
    assert desk.items(table(("benign", "Plain", "0.0"))).runs == (plain,)
    assert desk.items(table(("harmful", "Wary", 1))).runs == (wary[:-1] + ", temperature=1)",)


def test_a_failed_call_with_no_settings_stays_in_its_run(desk):
    assert desk.items(table(("harmful", "Plain", 0)) + "\nz,harmful,tiny,Ask,,,,").runs == ("tiny",)


def test_a_model_may_have_only_failed_calls(desk):
    file = table(("harmful", "Plain", 0)) + "\nz,harmful,huge,Ask,,,Plain,0"
    assert desk.items(file).runs == ("huge", "tiny")


def test_a_named_run_pools_a_tables_set_ups_and_its_items_say_so(desk):
    summary = desk.items(
        table(("harmful", "Plain", 0), ("harmful", "Plain", 1)), mapping=["metadata=id"], run="both"
    )
    assert summary.runs == ("both",)
    assert warned(summary, "mix different systems")
    assert "temperature=1" in desk.column("SELECT metadata FROM items")[-1]
