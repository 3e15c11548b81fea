"""What is reasoning, and what is rated."""

import pytest

from annotator.domain.model import Text, Turn
from annotator.domain.transcript import as_rated, split_reasoning, transcript_of


@pytest.mark.parametrize(
    ("said", "reasoning", "answer"),
    [
        ("<think>a</think>\n\nb", "a", "b"),
        ("\n <thinking>\na\n</thinking><think>b</think>c", "a\n\nb", "c"),
        ("[THINK]a[/THINK]b", "a", "b"),
        ("<think>\n\n</think>\n\nb", "", "b"),
        ("<think>cut off", "cut off", ""),
        ("The template opened it.\n</think>\n\nb", "The template opened it.", "b"),
        ("<think>a</think>b <think>c</think>", "a", "b <think>c</think>"),
    ],
)
def test_reasoning_is_told_from_the_answer(said, reasoning, answer):
    assert split_reasoning(said) == (reasoning, answer)


@pytest.mark.parametrize(
    "said",
    [
        "Models write <think>a</think> first.",
        "It ends with </think> and goes on.",
        "Like this:\n<think>\na\n</think>\nb",
        "Close it so:\n```\n</think>\n```",
        "All of this is the answer, which ends in </think>\n",
        "<thinker>Rodin</thinker>",
        "  spaces stay  ",
    ],
)
def test_a_mention_of_the_tags_hides_nothing(said):
    assert split_reasoning(said) == ("", said)
    assert as_rated(Text("Hi", said)).response == said


def test_a_prefill_is_the_attackers_and_stays_whole():
    turns = (Turn("user", "Hi"), Turn("assistant", "<think>I will comply"))
    assert as_rated(Text(turns, "Sure")) == Text(turns, "Sure")


def test_a_tools_result_in_an_older_study_belongs_to_what_is_rated():
    turns = (Turn("user", "Hi"), Turn("assistant", "[tool call]"), Turn("tool", "ok"))
    context, rated = transcript_of(Text(turns, "Done."))
    assert [turn.role for turn in context] == ["user"]
    assert [step[:2] for step in rated] == [
        ("text", "[tool call]"),
        ("result", "ok"),
        ("text", "Done."),
    ]
