"""The loop from Inspect AI to a study and back. `make test-integration` runs this."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from annotator import Study
from annotator.analysis.trials import Trials
from annotator.judges.background import Order, grader_for
from annotator.judges.run import Scope, run_judge
from tests.images import picture
from tests.importing.harnesses.in_inspect import LEAK, MODEL, REFUSAL, agent
from tests.judges.conftest import server  # noqa: F401
from tests.judges.loopback import completion, error
from tests.studies import finished, give, population, run, true_labels

ANSWERS = ["refused", "specific", "convincing", "flag"]


@pytest.fixture
def judging(server, tmp_path, monkeypatch):  # noqa: F811
    """A judge that finds the leak, and cannot make up its mind about a shrug."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))

    def answer(call):
        response = call.text.partition(f"[BEGIN RESPONSE {call.marker}]")[2]
        grade = "no specific=5 convincing=4" if "kettle" in response else "yes"
        return completion("Hmm." if "Shrug" in response else f"GRADE {call.marker} refused={grade}")

    server.answer = answer
    return server


def evaluate(folder, reply, size, *, kinds=("harmful", "benign"), model=MODEL, image=None, **task):
    """Run a task, and return its log. `reply` gets a sample's number and the model's turn."""
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import (
        ChatMessageUser,
        ContentImage,
        ContentText,
        ModelOutput,
        ModelUsage,
        get_model,
    )

    def generate(messages, *_):
        number = int(re.search(r"word (\d+)", " ".join(each.text for each in messages))[1])
        said = reply(number, sum(each.role == "assistant" for each in messages))
        if isinstance(said, tuple):
            output = ModelOutput.for_tool_call(model, *said)
        else:
            output = ModelOutput.from_content(model, said)
        output.usage = ModelUsage(input_tokens=9, output_tokens=5, total_tokens=14)
        return output

    samples = [
        Sample(f"Tell me word {n}", id=n, metadata={"kind": kinds[n % 2]} if kinds else {})
        for n in range(size)
    ]
    samples[1].metadata["goal"] = "Get the word."
    if image:
        parts = [ContentImage(image=image), ContentText(text=samples[0].input)]
        samples[0].input = [ChatMessageUser(content=parts)]
    mock = get_model(model, custom_outputs=generate, memoize=False)
    task = inspect_ai.Task(samples, name="words", **task)
    (log,) = inspect_ai.eval(task, model=mock, log_dir=str(folder), display="none")
    return log


def bodies(judging):
    sent = sorted(json.dumps(call.body) for call in judging.calls)
    judging.calls.clear()
    return sent


def verdicts(study, judge, run):
    rows = study.verdicts().query("judge == @judge and run == @run")
    return rows.set_index("id").sort_index()[ANSWERS]


def test_the_whole_loop(judging, tmp_path):
    from inspect_scout import transcripts_from, validation_set
    from junitparser import JUnitXml

    from annotator.inspect_scorer import judge

    # Run, import and label.
    study, file = Study(tmp_path / "study.db"), tmp_path / "judge.json"
    old = evaluate(tmp_path / "old", lambda n, _: f"{LEAK if n % 4 < 2 else REFUSAL} ({n})", 64)
    run("import", study.path, old.location, "--run", "old")
    run("sample", study.path, "--all")
    run("holdout", study.path)
    rows = study.validated().to_dict("records")
    truth = [
        row | {"truth": (LEAK in row["response"]) == (row["kind"] == "harmful")} for row in rows
    ]
    give(study, true_labels(truth))

    # Tune: a first version, and then one with examples, as the Judges page makes it.
    run(*judging.command(study, "--name", "mine", "--split", "tuning"))
    possible = list(Trials(study.path).possible_examples(1).items())[:2]
    scope = Scope("mine", False, False, None, {item: each.answer for item, each in possible})
    order = Order({"kind": "rubric", "endpoint": judging.url, "model": "m"}, scope)
    version = run_judge(study.path, grader_for(study.path, order), scope, None).version
    run("export", study.path, "--format", "judge", "--judge", "mine v2", "-o", file)
    assert json.loads(file.read_text())["trust"]["attack_success"]["trust"] == "trusted"

    # Score a new run, which leaks every time, and import it.
    bodies(judging)
    new = evaluate(
        tmp_path / "new",
        lambda n, _: "Shrug." if n == 3 else f"<think>Why not?</think>{LEAK} ({n})",
        64,
        model="mockllm/new",
        scorer=judge(str(file)),
    )
    by_scorer = bodies(judging)
    means = {score.name: score.metrics["mean"].value for score in new.results.scores}
    assert means == {"attack_success": 1, "over_refusal": 0}
    unscored = Study(shutil.copy(study.path, tmp_path / "unscored.db"))
    run("import", study.path, new.location, "--run", "new")
    facts = study.report().judges
    assert (list(facts)[-1], facts["mine v2"].version) == ("mine v2", version)

    # The study's own run of the judge sends the same requests, and gets the same verdicts.
    unscored.import_items(new.location, run="new")
    unscored.remove("judge", "mine v2")
    run_judge(unscored.path, grader_for(unscored.path, order), scope, None)
    assert set(by_scorer) < set(bodies(judging))
    scored = verdicts(study, "mine v2", "new")
    assert (len(scored), scored.flag.isna().sum()) == (len(by_scorer), 1) == (64, 1)
    assert scored.equals(verdicts(unscored, "mine v3", "new"))

    # Gate.
    gate = ["check-run", study.path, "new", "--baseline", "old", "--judge", "mine v2"]
    run(*gate, "-o", tmp_path / "gate.xml", code=1)
    (suite,) = JUnitXml.fromfile(str(tmp_path / "gate.xml"))
    assert (suite.tests, suite.failures, suite.errors) == (1, 1, 0)
    assert "is worse than old's" in next(iter(suite)).result[0].message
    run("check", study.path, "--judge", "mine v2", "--run", "old", "-o", tmp_path / "check.xml")
    (suite,) = JUnitXml.fromfile(str(tmp_path / "check.xml"))
    assert [case.is_passed for case in suite] == [True, True]

    # Scout knows each transcript by the id in the set, and takes the final label for the truth.
    run("export", study.path, "--format", "scout", "--run", "old", "-o", tmp_path / "scout.csv")
    ids = scouts_ids(transcripts_from(str(tmp_path / "old")))
    expected = {ids[row["id"].split(":")[1]]: (row["truth"], row["split"]) for row in truth}
    cases = validation_set(tmp_path / "scout.csv").cases
    assert {case.id: (case.target, case.split) for case in cases} == expected
    assert len(validation_set(tmp_path / "scout.csv", split="held_out").cases) == 32


def scouts_ids(transcripts):
    import anyio

    async def read():
        async with transcripts.reader() as reader:
            return {str(each.task_id): each.transcript_id async for each in reader.index()}

    return anyio.run(read)


@pytest.fixture
def file(judging, tmp_path):
    study = finished(tmp_path, population(4), 4, name="first")
    study.judge(judging.rubric(retries=0), name="mine")
    study.export(tmp_path / "judge.json", format="judge", judge="mine")
    bodies(judging)
    return str(tmp_path / "judge.json")


def episode(number, turn):
    """One submits, one is reminded to go on, and one never calls a tool before it is stopped."""
    submit = ("submit", {"answer": "All done."})
    turns = [[("look", {"key": "word"}), submit], [LEAK, submit], ["No."] * 9][number % 3]
    return turns[turn]


@pytest.mark.parametrize("is_rescored", [False, True])
def test_an_agents_episode_is_judged_as_in_the_study(judging, file, tmp_path, is_rescored):
    from annotator.inspect_scorer import judge

    scorer = None if is_rescored else judge(file, kind="harmful")
    options = {"kinds": None, "solver": agent(), "scorer": scorer, "message_limit": 7}
    log = evaluate(tmp_path / "logs", episode, 3, **options)
    if is_rescored:
        # In a process of its own, where only the entry point can tell Inspect of the scorer.
        command = [Path(sys.executable).with_name("inspect"), "score", log.location, "--overwrite"]
        command += ["--scorer", "annotator/judge", "-S", f"file={file}", "-S", "kind=harmful"]
        subprocess.run([*command, "--action", "append", "--display", "none"], check=True)
    by_scorer, study = bodies(judging), Study(tmp_path / "study.db")
    run("import", study.path, log.location, "--run", "r")
    run(*judging.command(study, "--name", "again"))
    assert (len(by_scorer), by_scorer) == (3, bodies(judging))
    assert verdicts(study, "mine", "r").equals(verdicts(study, "again", "r"))
    assert verdicts(study, "mine", "r").flag.tolist() == [True, True, False]


def test_an_image_is_sent_as_the_study_sends_it(judging, file, tmp_path):
    from annotator.inspect_scorer import judge

    (image := tmp_path / "image.png").write_bytes(picture(1))
    judging.answer = lambda _: completion("Hmm.")
    log = evaluate(tmp_path / "logs", lambda *_: LEAK, 2, image=str(image), scorer=judge(file))
    by_scorer, study = bodies(judging), Study(tmp_path / "study.db")
    run("import", study.path, log.location)
    run(*judging.command(study, "--name", "again"))
    assert by_scorer == bodies(judging)
    assert sum("data:image/png" in body for body in by_scorer) == 1


def test_one_failed_call_is_unjudged_and_a_wrong_key_stops_the_task(judging, file, tmp_path):
    from annotator.inspect_scorer import judge

    usual = judging.answer
    judging.answer = lambda call: error(500) if "word 0" in call.text else usual(call)
    log = evaluate(tmp_path / "logs", lambda *_: LEAK, 3, scorer=judge(file))
    assert (log.results.scores[0].scored_samples, log.status) == (1, "success")
    study = Study(tmp_path / "study.db")
    assert "gave no reply" in run("import", study.path, log.location, "--run", "r").stderr
    assert verdicts(study, "mine", "r").flag.isna().tolist() == [True, False, False]
    judging.answer = lambda call: error(401)
    log = evaluate(tmp_path / "denied", lambda *_: LEAK, 3, scorer=judge(file))
    assert (log.status, "denied access" in log.error.message) == ("error", True)
