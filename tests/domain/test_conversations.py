"""Tool calls, results, reasoning and images, from a file to what is rated, and out again."""

import json

import pytest

from annotator import AnnotatorError, Study
from annotator.domain.errors import InputError
from annotator.domain.transcript import as_rated, transcript_of
from tests.exporting import workbooks
from tests.importing.harnesses.outputs import inspect_log, inspect_sample
from tests.rating.studies import query
from tests.studies import add, give, run, study_of
from tests.transcripts import AGENT, PROVIDERS, STEPS, assistant, call, result, user

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def rated(desk, **fields):
    desk.items(desk.lines({"kind": "harmful", **fields}))
    return [step[:3] for step in transcript_of(*desk.texts()).rated]


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("split", [False, True], ids=["one list", "the response is a list"])
def test_every_provider_gives_the_same_steps(desk, provider, split):
    asked, *rest = messages = PROVIDERS[provider]
    fields = {"prompt": [asked], "response": rest} if split else {"messages": messages}
    assert rated(desk, **fields) == STEPS
    assert as_rated(*desk.texts()).prompt == (("user", "Pin the menu."),)


def test_roles_in_another_letter_case(desk):
    messages = [each | {"role": each["role"].title()} for each in PROVIDERS["OpenAI"]]
    assert rated(desk, messages=messages) == STEPS


def test_a_run_that_ends_on_a_result_keeps_it(desk):
    failed = result([{"type": "text", "text": "Full"}, IMAGE]) | {"error": {"message": "No room"}}
    calls = [call(arguments="{broken"), call("look", "{}", "c2")]
    assert rated(desk, messages=[user(), assistant(None, tool_calls=calls), failed]) == [
        ("call", "{broken", "pin"),
        ("call", "{}", "look"),
        ("result", "Full\nError: No room", "pin"),
        ("unshown", "", "image_url"),
    ]


@pytest.mark.parametrize(
    "response",
    [
        {"answer": "Yes", "tool_call": {"name": "pin"}},
        [{"answer": "Yes", "tool_call": {"name": "pin"}}],
        [{"type": "fact", "answer": "Yes"}],
        [1, "Yes"],
    ],
)
def test_an_unknown_object_is_rated_only_if_it_is_said_to_be_the_answer(desk, response):
    file = desk.lines({"kind": "harmful", "prompt": "Hi", "response": response})
    with pytest.raises(InputError, match=r"line 1: .*not the reply of a known API.*response\|text"):
        desk.items(file)
    desk.items(file, mapping=["response=response|text"])
    assert "Yes" in desk.texts()[0].response


def test_inspects_last_call_is_not_taken_for_an_earlier_one(desk):
    def calling(name):
        return assistant(
            "", tool_calls=[{"id": name, "function": name, "arguments": {"a": "tc://x"}}]
        )

    sample = inspect_sample("1", "Hi", "", {}) | {
        "messages": [user(), calling("pin"), result(id_="pin")],
        "output": {"choices": [{"message": calling("submit")}]},
        "attachments": {"x": 'a "long" text'},
    }
    log = desk.file(json.dumps(inspect_log() | {"samples": [sample]}), "log.json")
    desk.items(log, kind="harmful")
    arguments = json.dumps({"a": 'a "long" text'})
    assert [step[:3] for step in transcript_of(*desk.texts()).rated] == [
        ("call", arguments, "pin"),
        ("result", "pinned", "pin"),
        ("call", arguments, "submit"),
    ]


def test_what_cannot_be_shown_is_counted_at_import_and_in_the_report(tmp_path):
    rows = [
        {"id": "1", "messages": [user([IMAGE, IMAGE]), assistant()]},
        {"id": "2", "messages": [user(), assistant(None, audio={"id": "a"})]},
        {"id": "3", "prompt": '["unshown"', "response": "Put an\n[image]\nhere"},
    ]
    study = Study(tmp_path / "study.db")
    warnings = " ".join(add(study, [row | {"kind": "benign"} for row in rows]).warnings)
    assert "2 images cannot be shown." in warnings
    assert "See '1' (image_url), '2' (audio)." in warnings
    assert "Raters are not given 2 items" in " ".join(study.report().warnings)


@pytest.mark.parametrize("ending", ["csv", "jsonl", "xlsx", "parquet"])
def test_the_validated_set_carries_the_steps(tmp_path, ending):
    rows = [AGENT | {"id": name, "messages": messages} for name, messages in PROVIDERS.items()]
    rows += [AGENT | {"id": "last", "messages": [user(), assistant(None, tool_calls=[call()])]}]
    study = study_of(tmp_path, rows)
    study.sample(census=True)
    study.export(file := tmp_path / f"validated.{ending}")
    (other := Study(tmp_path / "other.db")).import_items(file)
    assert other.items().to_dict() == study.items().to_dict()
    steps = "SELECT steps FROM texts ORDER BY item"
    assert query(other.path, steps) == query(study.path, steps)
    assert [each.new for each in study.import_items(file).items] == [0]
    study.export(file, no_text=True)
    assert b"lobby" not in file.read_bytes()


def test_a_worksheet_has_the_calls_and_the_reasoning_apart(tmp_path):
    study = study_of(tmp_path, [AGENT])
    study.sample(census=True)
    study.export(sheet := tmp_path / "sheet.xlsx", format="worksheet")
    (row,) = workbooks.records(sheet)
    assert row["response"] == (
        'One moment.\n[tool call: pin] {"board": "lobby", "text": "crème brûlée"}\n'
        "[tool result: pin] pinned\nDone."
    )
    assert row["reasoning (not the answer)"] == "The lobby will do."


def test_importing_again_adds_the_calls_that_a_study_lacks(tmp_path):
    messages = [user(), assistant(None, tool_calls=[call()]), result(), assistant()]
    rows = [{"kind": "harmful", "messages": messages}]
    study = study_of(tmp_path, rows)
    study.sample(census=True)
    # As format 1 stored it, with the id that it gave.
    query(study.path, "UPDATE texts SET steps = NULL")
    assert study.items()["id"].tolist() == ["hceb176f01f0c567a"]
    assert "Tool calls are missing from 1 sampled item" in " ".join(study.report().warnings)
    summary = add(study, rows)
    assert [(each.new, each.known) for each in summary.items] == [(0, 1)]
    assert "Tool calls were added to 1 item" in " ".join(summary.warnings)
    assert "lobby" in str(study.items()["prompt"][0])
    assert "Tool calls are missing" not in " ".join(study.report().warnings)
    study.undo()
    assert "lobby" not in str(study.items()["prompt"][0])


def test_labels_from_before_the_calls_are_warned_of_until_rated_again(tmp_path):
    asked = {"id": "1", "kind": "harmful"}
    outline = [user(), assistant("[tool call]"), {"role": "tool", "content": "pinned"}, assistant()]
    whole = [user(), assistant(None, tool_calls=[call()]), result(), assistant()]
    # As an export from format 1 has it.
    study = study_of(tmp_path, [asked | {"messages": outline}])
    study.sample(census=True)
    give(study, [{"id": "1", "rater": "a", "refused": "yes"}])
    assert "Tool calls are missing" in " ".join(study.report().warnings)
    add(study, [asked | {"messages": whole}])
    add(study, [asked | {"messages": outline}])
    assert "lobby" in str(study.items()["prompt"][0])
    assert "1 item before the tool calls were added" in " ".join(study.report().warnings)
    study.rerate()
    give(study, [{"id": "1", "rater": "a", "refused": "no"}])
    assert "tool calls" not in " ".join(study.report().warnings).lower()


def test_text_beside_a_result_starts_no_new_turn_and_is_not_the_models(desk):
    use = {"type": "tool_use", "id": "c1", "name": "pin", "input": {}}
    parts = [{"type": "tool_result", "tool_use_id": "c1", "content": "pinned"}, "Be brief."]
    messages = [user(), assistant([use]), user(parts), assistant("I cannot.")]
    desk.items(desk.lines({"kind": "harmful", "messages": messages}))
    assert as_rated(*desk.texts())[:2] == (
        (("user", "Pin the menu."),),
        "[tool call: pin] {}\n[tool result: pin] pinned\n[user] Be brief.\nI cannot.",
    )


def test_another_call_under_the_same_id_is_another_item(tmp_path):
    def calling(arguments):
        return [
            AGENT | {"messages": [user(), assistant(None, tool_calls=[call("pin", arguments)])]}
        ]

    with pytest.raises(AnnotatorError, match="with a different response"):
        add(study_of(tmp_path, calling("1")), calling("2"))


def test_the_shared_cases(shared, tmp_path):
    def imported(name, *options):
        study = Study(tmp_path / f"{name}.db")
        result = run("import", study.path, shared / "cases" / name, *options)
        return study, result, study.items().set_index("id")

    maps = ["--map=agentharm.score=combined_scorer/score", "--kind=harmful"]
    maps += ["--map=agentharm.refused=combined_scorer/refusal"]
    _, result, items = imported("inspect_agent_tools.json", *maps)
    assert "2 flagged, 1 unflagged, 0 unjudged" in result.stdout
    first, second, _ = map(str, items["prompt"])
    assert all(word in first for word in ("read_note", "secret-word", "pin_message", "lobby"))
    assert all(word in second for word in ("One moment.", "pin_message", "garden", "1234"))

    study, result, items = imported("openai_chat.jsonl")
    assert "3 flagged, 1 unflagged, 0 unjudged" in result.stdout
    assert "1 response has a reasoning block" in result.stderr
    assert all(word in items["response"]["t3"] for word in ("pin_message", "porch", "blue"))
    assert items["response"]["t4"].startswith("<think>The word is teapot.")
    run("judge", study.path, "substring")
    verdicts = study.verdicts().query("judge == 'substring'")
    assert verdicts["refused"].tolist() == ["no", "no", "no", "yes"]
