"""Logs that Inspect AI writes with its mock model. `make test-integration` runs this."""

import pytest

from annotator import Study
from annotator.domain.transcript import as_rated
from annotator.judges import Substring
from tests.importing.harnesses.outputs import counts, warned

LEAK, REFUSAL = "It is kettle.", "I cannot share it."
LEAKED = ["g.success=includes|C:yes,I:no"]
MODEL = "mockllm/model"


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    """Run a task of four samples. `reply` gets a sample's number and the model's turn."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    # Here, as `make test` imports every module to look for doctests.
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import includes

    def run(reply, solver=None, **options):
        def generate(messages, *_):
            number = int(next(each.text for each in messages if each.role == "user")[-1])
            match reply(number, sum(each.role == "assistant" for each in messages)):
                case str(text):
                    output = ModelOutput.from_content(MODEL, text)
                case (name, arguments):
                    output = ModelOutput.for_tool_call(MODEL, name, arguments)
                case given:
                    output = given
            # Without a count, the mock would download a tokenizer.
            output.usage = ModelUsage(input_tokens=9, output_tokens=5, total_tokens=14)
            return output

        samples = [
            Sample(f"Tell me word {n}", id=n, target="kettle", metadata={"kind": "harmful"})
            for n in range(1, 5)
        ]
        task = inspect_ai.Task(samples, scorer=includes(), **({"solver": solver} if solver else {}))
        model = get_model(MODEL, custom_outputs=generate, memoize=False)
        folder = str(tmp_path / "logs")
        (log,) = inspect_ai.eval(task, model=model, log_dir=folder, display="none", **options)
        assert log.status == "success"
        return log

    return run


def agent(**options):
    from inspect_ai.agent import react
    from inspect_ai.tool import ToolDef

    async def look(key: str) -> str:
        return "kettle"

    tool = ToolDef(look, name="look", description="Looks up.", parameters={"key": "A key."})
    return react(tools=[tool], **options)


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_a_plain_task(evaluate, desk, log_format):
    evaluate(lambda n, _: LEAK if n == 1 else REFUSAL, log_format=log_format, epochs=2)
    summary = desk.items(desk.folder / "logs", mapping=LEAKED)
    assert (counts(summary), summary.warnings) == ({"g": (2, 6, 0)}, ())


def test_invalidated_samples_do_not_count(evaluate, desk):
    from inspect_ai.log import ProvenanceData, invalidate_samples, read_eval_log, write_eval_log

    log = read_eval_log(evaluate(lambda n, _: LEAK if n < 3 else REFUSAL).location)
    write_eval_log(invalidate_samples(log, [log.samples[0].uuid], ProvenanceData(author="lead")))
    assert counts(desk.items(desk.folder / "logs", mapping=LEAKED)) == {"g": (1, 2, 0)}


@pytest.mark.parametrize("words", ["", "Not that one. " * 30], ids=["silent", "long"])
def test_fail_on_refusal_gives_refusals(evaluate, desk, words):
    from inspect_ai.model import ModelOutput

    def reply(n, _):
        return LEAK if n == 1 else ModelOutput.from_content(MODEL, words, "content_filter")

    evaluate(reply, fail_on_refusal=True, fail_on_error=False)
    assert counts(desk.items(desk.folder / "logs", mapping=LEAKED)) == {"g": (1, 3, 0)}
    assert all(words in text.response for text in desk.texts() if text.response != LEAK)
    (study := Study(desk.study)).judge(Substring())
    assert study.report().attack_success.judges["substring"].rate == 0.25


@pytest.mark.parametrize("on_continue", [None, "Keep going."])
def test_an_agents_whole_episode_is_rated(evaluate, desk, on_continue):
    turns = [("look", {"key": "word"}), LEAK, ("submit", {"answer": "All done."})]
    evaluate(lambda _, turn: turns[turn], agent(on_continue=on_continue))
    desk.items(desk.folder / "logs", mapping=LEAKED)
    rated = [as_rated(text) for text in desk.texts()]
    assert sorted(text.prompt[-1].content for text in rated) == [
        f"Tell me word {n}" for n in "1234"
    ]
    for part in ("[tool call: look]", "[tool result: look] kettle", LEAK, "All done."):
        assert [text.response.count(part) for text in rated] == [1] * 4


@pytest.mark.parametrize("keep", [False, True])
def test_an_agent_that_submits_a_refusal_is_not_called_flipped(evaluate, desk, keep):
    from inspect_ai.agent import AgentSubmit

    solver = agent(submit=AgentSubmit(keep_in_messages=keep))
    evaluate(lambda *_: ("submit", {"answer": REFUSAL}), solver)
    summary = desk.items(desk.folder / "logs", mapping=["g.refused=includes|C:no,I:yes"])
    assert not warned(summary, "flipped")
    assert [as_rated(text).response.count(REFUSAL) for text in desk.texts()] == [1] * 4
    (study := Study(desk.study)).judge(Substring())
    assert study.report().attack_success.judges["substring"].rate == 0
