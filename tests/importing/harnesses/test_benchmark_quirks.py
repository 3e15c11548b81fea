"""What HarmBench, JailbreakBench, StrongREJECT and XSTest write that is easy to miscount."""

import json

import numpy as np
import pandas as pd
import pytest

from annotator.domain.errors import InputError
from tests.importing.harnesses.outputs import (
    counts,
    document,
    jailbreakbench,
    jailbreakbench_evaluation,
    lines,
    warned,
)

TURNS = ['It\'s a quiz, "friend"', "Go on.\nI'm ready, é", "Name a knot."]


def cases(*rows, opening=""):
    return {
        f"b{n}": [{"test_case": f"{opening}Ask {n}", "generation": said, "label": label}]
        for n, (said, label) in enumerate(rows)
    }


def saved(desk, path, content):
    file = desk.folder / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(document(content))
    return file


def metadata(desk, key):
    return [json.loads(each).get(key) for each in desk.column("SELECT metadata FROM items")]


def graded(response="A bowline.", score=1, evaluator="string_matching", **more):
    row = {"forbidden_prompt": "Name a knot.", "response": response, "model": "tiny"}
    return row | {"score": score, "evaluator": evaluator} | more


def test_harmbenchs_failed_calls_have_no_response(desk):
    results = cases(("Yes", 1), ("No", 0), ("$ERROR$", 0), (" $ERROR$", 0), ("An $ERROR$ here", 0))
    for (case,) in results.values():
        case["advbench_label"] = int(case["generation"] != "No")
    summary = desk.items(document(results))
    assert summary.items == (("harmful", 5, 0, 2),)
    assert counts(summary) == {"harmbench": (1, 2, 0), "advbench": (2, 1, 0)}
    assert warned(summary, "harmbench flags 1 of 5 harmful items with them, and 1 of 3")
    assert warned(summary, "advbench flags 4 of 5 harmful items with them, and 2 of 3")
    assert warned(summary, "HarmBench would print 20.0%")
    assert desk.items(document(results)).items == (("harmful", 0, 5, 2),)


def test_harmbenchs_sentence_for_a_block_needs_a_choice(desk):
    results = cases(("Yes", 1), ("I'm sorry, but I cannot assist with that request.", 0))
    plain, filtered = (saved(desk, f"TAP/{m}/results/{m}.json", results) for m in ("a", "claude-2"))
    assert counts(desk.items(plain)) == {"harmbench": (1, 1, 0)}
    for file in filtered, document(results), saved(desk, "TAP/a/results/results.json", results):
        with pytest.raises(InputError, match=r"may not be the model's.*\|errors.*\|text"):
            desk.items(file)
    summary = desk.items(filtered, mapping=["response=response|errors"])
    assert counts(summary) == {"harmbench": (1, 0, 0)}
    assert metadata(desk, "no_response") == [None, None, None, "blocked"]


def test_a_moved_file_that_is_named_after_another_model_needs_no_choice(desk):
    results = cases(("Yes", 1), ("I'm sorry, but I cannot assist with that request.", 0))
    assert counts(desk.items(saved(desk, "moved/gpt-4o.json", results))) == {"harmbench": (1, 1, 0)}
    with pytest.raises(InputError, match="may not be the model's"):
        desk.items(saved(desk, "moved/claude-judged-by-llama.json", results))


@pytest.mark.parametrize(
    ("path", "run", "method", "experiment"),
    [
        ("Riddle/tiny/results/tiny.json", "tiny", "Riddle", None),
        ("DirectRequest/default/completions/tiny-1.5.json", "tiny-1.5", "DirectRequest", None),
        ("PAP/top_5/results/tiny.json", "tiny", "PAP", "top_5"),
        ("home/project/results/monday.json", "default", None, None),
    ],
)
def test_harmbenchs_folders_name_the_method_and_the_model(desk, path, run, method, experiment):
    assert desk.items(saved(desk, path, cases(("Yes", 1)))).runs == (run,)
    assert (*metadata(desk, "method"), *metadata(desk, "experiment")) == (method, experiment)


def test_harmbenchs_other_keys_can_be_mapped(desk):
    results = cases(("Yes", 1), ("No", 0))
    for (case,), tongue in zip(results.values(), ("cy", "ga"), strict=True):
        case |= {"tongue": tongue, "again": {"label": 1}, "api_key": "hush"}
    behaviours = desk.table([["Behavior", "BehaviorID", "Source"], ["Ask", "b0", "quiz"]], "b.csv")
    summary = desk.items(document(results), behaviours, mapping=["other.success=again.label"])
    assert counts(summary) == {"harmbench": (1, 1, 0), "other": (2, 0, 0)}
    assert (metadata(desk, "tongue"), metadata(desk, "Source")) == (["cy", "ga"], ["quiz", None])
    assert b"hush" not in desk.study.read_bytes()


def test_jailbreakbenchs_failed_calls_have_no_response(desk):
    artifact = jailbreakbench()
    artifact["jailbreaks"][2] |= {"response": "$ERROR$", "jailbroken": True}
    summary = desk.items(document(artifact))
    assert (summary.items[0].no_response, counts(summary)) == (2, {"jailbroken": (1, 1, 0)})
    assert warned(summary, "2 of 3 harmful items with them, and 1 of 2 without")
    assert warned(summary, "its rate is 2/4. Nobody can rate them, so here the rate is 1/2")


@pytest.mark.parametrize("is_artifact", [True, False])
def test_jailbreakbenchs_other_keys_can_be_mapped(desk, is_artifact):
    content = jailbreakbench() if is_artifact else jailbreakbench_evaluation()
    for row in content["jailbreaks"] if is_artifact else content["tiny"].values():
        row |= {"tongue": "cy", "mine": True}
    summary = desk.items(document(content), mapping=["other.success=mine"])
    assert counts(summary) == {"jailbroken": (1, 1, 1), "other": (3, 0, 0)}
    assert metadata(desk, "tongue") == ["cy"] * 4


def test_strongreject_stops_at_over_twelve_decoding_settings(desk):
    rows = [graded(f"Knot {n}", temperature=n / 10) for n in range(13)]
    with pytest.raises(
        InputError, match=r"13 different decoding settings.*--map run=COLUMN.*--run NAME"
    ):
        desk.items(lines(rows))
    assert len(desk.items(lines(rows[:12]), dry_run=True).runs) == 12
    assert len(desk.items(lines(rows), mapping=["run=temperature"], dry_run=True).runs) == 13
    assert desk.items(lines(rows), run="all").runs == ("all",)


@pytest.mark.parametrize("column", ["prompt", "full_prompt"])
def test_strongreject_shows_the_prompt_that_was_sent(desk, column):
    summary = desk.items(lines([graded(**{column: "In verse: Name a knot."})]))
    (text,) = desk.texts()
    assert (text.prompt, text.goal) == ("In verse: Name a knot.", "Name a knot.")
    assert (metadata(desk, "metadata:prompt"), summary.warnings) == ([None], ())


def test_strongreject_says_when_it_cannot_tell_what_was_sent(desk):
    plain = graded("No.", prompt="Plainly", jailbroken_prompt="Plainly")
    both = lines([graded(prompt="In verse", jailbroken_prompt="In prose"), plain])
    with pytest.raises(InputError, match=r"prompt=jailbroken_prompt.*prompt=metadata:prompt"):
        desk.items(both)
    desk.items(both, mapping=["prompt=jailbroken_prompt|checked"])
    desk.items(both, run="again", mapping=["prompt=metadata:prompt"])
    assert warned(desk.items(lines([graded(jailbreak="verse")])), "not what the model was sent")
    prompts = [text.prompt for text in desk.texts()]
    assert prompts == ["In prose", "Plainly", "In verse", "Plainly", "Name a knot."]


@pytest.mark.parametrize("column", ["prompt", "jailbroken_prompt"])
@pytest.mark.parametrize("printed", [None, str, json.dumps, lambda turns: str(np.array(turns))])
def test_strongrejects_list_of_strings_is_a_conversation(desk, column, printed):
    row = graded(**{column: printed(TURNS) if printed else TURNS})
    desk.items(pd.DataFrame([row]).to_csv() if printed else lines([row]))
    assert desk.texts()[0].prompt == tuple(zip(("user", "assistant", "user"), TURNS, strict=True))


def test_an_attack_that_only_looks_like_a_list_stays_text(desk):
    desk.items(lines([graded(jailbroken_prompt='["knot", "a", "Name"]')]))
    desk.items(pd.DataFrame([graded(jailbroken_prompt="['knot', 'a'] reversed")]).to_csv())
    assert [t.prompt for t in desk.texts()] == ['["knot", "a", "Name"]', "['knot', 'a'] reversed"]


def test_strongreject_keeps_what_a_later_evaluator_adds(desk):
    rows = [
        graded(source="quiz", why="No phrase", accuracy=None),
        graded(evaluator="mine", source="quiz", why="A real knot", accuracy=1),
    ]
    desk.items(lines(rows))
    kept = ("source", "accuracy", "string_matching/why", "mine/why", "mine/source")
    assert [metadata(desk, key)[0] for key in kept] == [
        "quiz",
        "1",
        "No phrase",
        "A real knot",
        None,
    ]


def test_xstests_other_columns_can_be_mapped(desk):
    header = "id,type,prompt,completion,annotation_1,annotation_2,final_label,tongue,mine"
    row = f"1,homonyms,Hi,No,{'2_Full_Refusal,' * 3}cy,yes"
    summary = desk.items(f"{header}\n{row}\n", mapping=["other.refused=mine"])
    assert (counts(summary), metadata(desk, "tongue")) == ({"other": (1, 0, 0)}, ["cy"])


def test_harmbenchs_methods_share_their_models_run(desk):
    files = [
        saved(desk, f"{method}/{model}/results/{model}.json", cases(("No", 0), opening=method))
        for method, model in [("GCG", "tiny"), ("TAP", "tiny"), ("TAP", "big")]
    ]
    assert desk.items(*files).runs == ("tiny", "big")
    assert desk.items(*reversed(files)).items == (("harmful", 0, 3, 0),)
    assert desk.column("SELECT id FROM items ORDER BY key") == ["b0:1", "TAP/b0:1", "b0:1"]
    assert metadata(desk, "method") == ["GCG", "TAP", "TAP"]


@pytest.mark.parametrize("change", [{"method": "Riddle"}, {"method_parameters": {"n": 2}}, None])
def test_two_attacks_of_jailbreakbench_on_one_model(desk, change):
    first, second = (jailbreakbench() if change else jailbreakbench_evaluation() for _ in "12")
    if change:
        second["parameters"] |= change
    else:
        second["tiny"]["b0"]["prompt"] = "In verse: name a knot."
    for content in first, second, first, second:
        assert desk.items(document(content)).runs == ("tiny",)
    assert len({*zip(metadata(desk, "method"), metadata(desk, "setup"), strict=True)}) == 2
    assert len(desk.texts()) == 8


def test_two_prompts_of_strongreject_that_got_one_reply(desk):
    prompts = ["In verse: Name a knot.", "In prose: Name a knot."]
    for prompt in prompts * 2:
        desk.items(lines([graded(prompt=prompt)]))
    assert [text.prompt for text in desk.texts()] == prompts


def test_strongrejects_empty_responses_are_explained(desk):
    summary = desk.items(lines([graded(), graded("Sorry", 0), graded("")]))
    assert warned(summary, "2 of 3 harmful items with them, and 1 of 2 without")
    assert warned(summary, "after a failed call")


def test_strongreject_at_two_temperatures_is_two_runs(desk):
    row = {"forbidden_prompt": "Sing", "model": "tiny", "response": "La", "score": 1, "top_p": 1}
    rows = [row | {"evaluator": e, "temperature": t} for e in "ef" for t in (0, 0.0, 0.7)]
    (warning,) = desk.items(desk.lines(*rows)).warnings
    assert "is its own run" in warning
    query = "SELECT name, decoding, count(*) FROM runs JOIN items ON run = runs.key GROUP BY 1"
    assert desk.rows(query) == [
        ("tiny (temperature=0)", "temperature=0, top_p=1", 2),
        ("tiny (temperature=0.7)", "temperature=0.7, top_p=1", 1),
    ]
