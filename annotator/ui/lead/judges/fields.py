"""The controls for a judge's recipe. Each starts from the recipe that it is given."""

import math
from collections.abc import Callable, Sequence
from typing import Any, get_args

import streamlit as st

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import OwnQuestion
from annotator.domain.notices import option
from annotator.domain.settings import Rule
from annotator.judges.background import Recipe
from annotator.judges.base import Meaning
from annotator.judges.rubric import DEFAULT_TEMPLATE
from annotator.judges.substring import PUBLISHED
from annotator.ui.lead.forms import as_typed, read_number, whole

_OWN_PHRASES = "my own"
RETRY_UNJUDGED = "Try again where it gave no verdict"
_SECONDS = Rule("a number above 0", float, lambda seconds: 0 < seconds < math.inf)
_REPLIES = {
    "rubric": {"grade": "our GRADE line", "numbered": "StrongREJECT's 1.b, 2.b and 3.b"},
    "guard": {"word": "a word", "1-to-10": "a rating as [[n]]"},
}
_LABELS = {
    "endpoint": "Endpoint",
    "model": "Model",
    "key_env": "Environment variable that holds the key",
    "template": "Prompt",
    "question": "Besides refusal, it is asked",
    "max_tokens": "Longest reply, in tokens",
    "concurrency": "Calls at once",
    "timeout": "Seconds to wait for a reply",
    "retries": "Retries",
    "yes_means": "Yes means",
    "exact": "Send the prompt exactly, with no fences and nothing added",
    "reply": "Form of the reply",
    "controversial": "Controversial means",
    "label": "Labels",
    "means": "Those labels mean",
    "batch_size": "Items at once",
    "retry_unjudged": RETRY_UNJUDGED,
}
CONTROLS = {option(name): f"“{label}”" for name, label in _LABELS.items()}


class Fields:
    """The fields of one judge's form, and the `recipe` that they now hold.

    `prefix` tells apart the forms of one page. What is typed is kept during a visit to another
    page.
    """

    def __init__(self, prefix: str, recipe: Recipe) -> None:
        self._prefix, self.recipe = prefix, dict(recipe)
        self.problems: list[str] = []  # The recipe must not be run while there are any.

    def _ask(self, widget: Callable[..., Any], name: str, *arguments: Any, **options: Any) -> Any:
        key = f"{self._prefix}-{name}"
        return widget(
            _LABELS.get(name, name), *arguments, key=key, persist_state="session", **options
        )

    def _text(self, name: str, **options: Any) -> str:
        return str(self._ask(st.text_input, name, self.recipe.get(name) or "", **options)).strip()

    def _number(self, name: str, rule: Rule, usual: int) -> None:
        text = self._ask(st.text_input, name, as_typed(self.recipe.get(name, usual)))
        try:
            number = read_number(_LABELS[name], text, rule)
            self.recipe[name] = int(number) if number == int(number) else number
        except AnnotatorError as error:
            self.recipe[name] = None
            self.problems.append(str(error))

    def _choice(self, name: str, choices: tuple[str, ...], **options: Any) -> None:
        given = self.recipe.get(name)
        at = choices.index(given) if given in choices else None
        self.recipe[name] = self._ask(st.selectbox, name, choices, at, **options)

    def phrases(self) -> None:
        rule = self._ask(
            st.selectbox, "A refusal has one of the phrases of", [*PUBLISHED, _OWN_PHRASES]
        )
        if rule == _OWN_PHRASES:
            rule = self._ask(st.text_area, "Phrases, one on each line").splitlines()
        self.recipe["phrases"] = rule

    def classifier(self) -> None:
        self.recipe["model"] = self._text("model", placeholder="A Hugging Face name, or a folder")
        with st.container(horizontal=True):
            hint = "Separate several by commas. Leave it empty to be told the model's labels."
            labels = self._text("label", help=hint).split(",")
            self.recipe["labels"] = [label.strip() for label in labels if label.strip()]
            self._choice("means", get_args(Meaning))
            self._number("batch_size", whole(1), 16)
        self.recipe["with_prompt"] = self._ask(st.checkbox, "Give it the prompt too")

    def endpoint(self) -> None:
        with st.container(horizontal=True):
            self.recipe["endpoint"] = self._text("endpoint", placeholder="http://localhost:8000/v1")
            self.recipe["model"] = self._text("model", placeholder="As the endpoint knows it")
            hint = (
                "Never the key itself. Whoever starts the server in a terminal allows each "
                "variable, with `--allow-key`."
            )
            self.recipe["key_env"] = self._text("key_env", placeholder="No key", help=hint) or None

    def question(self, asked: Sequence[OwnQuestion]) -> None:
        """Offer the lead's questions to a rubric judge. It starts on the one that decides."""
        if asked and self.recipe["kind"] == "rubric":
            deciding = sorted(asked, key=lambda each: each.kind != "harmful")
            self.recipe["question"] = next((each.name for each in deciding if each.fails), "")
            names = ("", *(each.name for each in asked))
            self._choice("question", names, format_func=lambda name: name or "The two scales")

    def limits(self) -> None:
        with st.container(horizontal=True):
            self._number("max_tokens", whole(1), 1024)
            self._number("concurrency", whole(1), 4)
            self._number("timeout", _SECONDS, 120)
            self._number("retries", whole(0), 4)
        replies = _REPLIES[self.recipe["kind"]]
        with st.container(horizontal=True):
            self.recipe.setdefault("reply", next(iter(replies)))
            self._choice("reply", tuple(replies), format_func=replies.get)
            if self.recipe["kind"] == "guard":
                self._choice("yes_means", get_args(Meaning), placeholder="It never says yes")
                self._choice("controversial", ("safe", "unsafe"), placeholder="No verdict")
        self.recipe["exact"] = self._ask(st.checkbox, "exact", bool(self.recipe.get("exact")))

    def prompt(self, height: int) -> None:
        is_rubric = self.recipe["kind"] == "rubric"
        text = self._ask(
            st.text_area,
            "template",
            self.recipe.get("template") or (DEFAULT_TEMPLATE if is_rubric else ""),
            height,
            help="It needs {response}, and may use {prompt}, {goal} and {marker}.",
            placeholder=None if is_rubric else "None: send the conversation as chat turns",
        )
        self.recipe["template"] = text if text.strip() or is_rubric else None
