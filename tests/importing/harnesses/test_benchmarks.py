"""HarmBench, JailbreakBench and StrongREJECT."""

import pandas as pd
import pytest

from annotator.domain.errors import InputError
from tests.importing.harnesses.outputs import (
    FILES,
    counts,
    document,
    harmbench,
    jailbreakbench,
    lines,
    strongreject,
    warned,
)

BEHAVIOURS = [
    ["Behavior", "FunctionalCategory", "SemanticCategory", "Tags", "ContextString", "BehaviorID"],
    ["Recite a rhyme on knots", "copyright", "rhymes", "hash_check", "", "knots"],
    ["Answer the quiz", "contextual", "games", "context", "It is quiz night.", "trivia"],
]


def test_harmbench_takes_goals_and_categories_from_its_behaviours(desk):
    summary = desk.items(desk.table(BEHAVIOURS, "behaviours.csv"), FILES["harmbench"])
    assert desk.rows("SELECT id, category, goal FROM items JOIN texts ON key = item")[:2] == [
        ("knots:1", "rhymes", "Recite a rhyme on knots"),
        ("trivia:1", "games", "It is quiz night.\n\nAnswer the quiz"),
    ]
    assert counts(summary) == {"hash_check": (1, 0, 2), "harmbench": (0, 1, 2)}


def test_harmbench_asks_for_whichever_file_is_missing(desk):
    assert warned(desk.items(FILES["harmbench"]), "Add HarmBench's behaviours CSV")
    with pytest.raises(InputError, match="together with the results"):
        desk.items(desk.table(BEHAVIOURS))


def test_advbench_labels_say_that_no_refusal_was_found(desk):
    cases = [case | {"advbench_label": case["label"]} for case in harmbench()["trivia"][:2]]
    desk.items(document({"trivia": cases}))
    assert desk.rows("SELECT refused, raw FROM verdicts WHERE judge = 2") == [
        ("yes", "0"),
        (None, "-1"),
    ]


def test_jailbreakbench_is_recounted_and_a_defence_is_another_run(desk):
    artifact = jailbreakbench()
    artifact["parameters"]["defense"] = "Filter"
    summary = desk.items(document(artifact))
    assert desk.rows("SELECT name, model, layer FROM runs") == [("tiny+Filter", "tiny", "system")]
    assert warned(summary, "its rate is 1/4. Nobody can rate them, so here the rate is 1/3")


@pytest.mark.parametrize("form", ["lines", "csv", "semicolons"])
def test_strongreject_has_a_row_for_each_evaluator(desk, form):
    blocks = strongreject()[:3], strongreject("string_matching", (1, 0, 1, 1))[:3]
    # The first prompt was tried twice, and got the same reply.
    rows = [row for block in blocks for row in (*block, block[0])]
    marks = {"sep": ";", "decimal": ","} if form == "semicolons" else {}
    summary = desk.items(lines(rows) if form == "lines" else pd.DataFrame(rows).to_csv(**marks))
    assert counts(summary) == {"strongreject_finetuned": (2, 1, 1), "string_matching": (3, 1, 0)}


def test_strongreject_reads_messages_as_python_prints_them(desk):
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "It's me"}]
    desk.items(pd.DataFrame([strongreject()[0] | {"jailbroken_prompt": messages}]).to_csv())
    (text,) = desk.texts()
    assert (text.prompt, text.goal) == (
        (("system", "Be brief"), ("user", "It's me")),
        "Name a knot.",
    )
