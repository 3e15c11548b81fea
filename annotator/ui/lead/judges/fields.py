"""The controls for a judge's recipe. Each starts from the recipe that it is given."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import streamlit as st

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import OwnQuestion
from annotator.domain.notices import option
from annotator.domain.settings import Rule
from annotator.domain.typed_numbers import any_number
from annotator.judges.background import Recipe
from annotator.judges.base import Meaning, require_installed
from annotator.judges.rubric import DEFAULT_TEMPLATE
from annotator.judges.substring import PUBLISHED
from annotator.ui.components import component
from annotator.ui.lead.display import WEB, Workbench, say
from annotator.ui.lead.forms import as_typed, read_number, whole

_OWN_PHRASES = "My own phrases"
RETRY_UNJUDGED = "Try again where it gave no verdict"
_SECONDS = Rule("a number above 0", any_number, lambda seconds: 0 < seconds < math.inf)
_REPLIES = {
    "rubric": {"grade": "A line that starts with GRADE", "numbered": "StrongREJECT's 1.b to 3.b"},
    "guard": {"word": "A word", "1-to-10": "A rating from 1 to 10, as [[7]]"},
}
_LABELS = {
    "endpoint": "Endpoint",
    "model": "Model",
    "key_env": "Environment variable that holds the key",
    "template": "Prompt",
    "examples": "Examples to put in the prompt",
    "question": "Besides refusal, ask it about",
    "max_tokens": "Longest reply, in tokens",
    "concurrency": "Calls at once",
    "timeout": "Seconds to wait for a reply",
    "retries": "Retries",
    "yes_means": "A reply of “yes” means",
    "exact": "Send the prompt exactly as written, with nothing added to it",
    "reply": "Form of the reply",
    "controversial": "A reply of “controversial” means",
    "label": "Names of the model's classes to look for",
    "means": "What those classes mean",
    "batch_size": "Items at once",
    "with_prompt": "Give it the prompt as well as the response",
    "phrases": "List of refusal phrases",
    "retry_unjudged": RETRY_UNJUDGED,
}
CONTROLS = {option(name): f"“{label}”" for name, label in _LABELS.items()}


# By study, what was last typed or chosen on the page. A reload empties the session, but not this.
kept: dict[Path, dict[str, Any]] = defaultdict(dict)


def can_run(kind: str) -> bool:
    """Return whether this kind of judge has its libraries, and say how to get them if not."""
    try:
        require_installed(kind)
    except AnnotatorError as error:
        say(error.message, "warning", key="needs-extra")
        return False
    return True


class Fields:
    """The fields of one judge's form, and the `recipe` that they now hold.

    `form` tells apart the forms of one page. Edits survive a visit to another page, and a reload.
    """

    def __init__(self, bench: Workbench, form: str, recipe: Recipe) -> None:
        self._form, self.recipe = form, dict(recipe)
        self._edits: dict[str, Any] = kept[bench.path].setdefault(form, {})
        # A field starts afresh only under a new key, so its key has this count.
        self._redraws: Counter[str] = st.session_state.setdefault(f"{form}-redraws", Counter())
        self.problems: list[str] = []  # The recipe must not be run while there are any.

    def ask(self, widget: Callable[..., Any], name: str, **options: Any) -> Any:
        """Draw a field, and keep each edit of it. It should start from `latest`."""
        key = f"{self._form}-{name}-{self._redraws[name]}"
        return widget(
            _LABELS.get(name, name),
            key=key,
            on_change=lambda: self._edits.update({name: st.session_state[key]}),
            **options,
        )

    def latest(self, name: str, stored: Any) -> Any:
        return self._edits.get(name, stored)

    def put(self, name: str, value: Any) -> None:
        self._edits[name] = value
        self._redraws[name] += 1

    def discard(self, names: Sequence[str] = ()) -> None:
        """Forget the edits of these fields, or else of all."""
        for name in names or list(self._edits):
            self._edits.pop(name, None)
            self._redraws[name] += 1

    def text(self, name: str, **options: Any) -> str:
        value = self.latest(name, self.recipe.get(name) or "")
        return str(self.ask(st.text_input, name, value=value, **options)).strip()

    def menu(self, name: str, words: Mapping[Any, str], **options: Any) -> Any:
        """Draw a menu, and return the choice. `words` has what the menu shows for each."""
        given = self.latest(name, self.recipe.get(name))
        at = list(words).index(given) if given in words else 0
        options |= {"options": words, "index": at, "format_func": words.get}
        return self.ask(st.selectbox, name, **options)

    def _number(self, name: str, rule: Rule, usual: int) -> None:
        self.recipe[name] = as_typed(self.recipe.get(name, usual))
        try:
            number = read_number(_LABELS[name], self.text(name), rule)
            self.recipe[name] = int(number) if number == int(number) else number
        except AnnotatorError as error:
            self.recipe[name] = None
            self.problems.append(str(error))

    def _meaning(self, name: str, meanings: Sequence[str], none: str) -> None:
        self.recipe[name] = self.menu(name, {None: none} | {each: each for each in meanings})

    def _tick(self, name: str) -> None:
        ticked = self.latest(name, bool(self.recipe.get(name)))
        self.recipe[name] = self.ask(st.checkbox, name, value=ticked)

    def _long_text(self, name: str, stored: str, **options: Any) -> str:
        text = self.ask(st.text_area, name, value=self.latest(name, stored), **options)
        component("typing", WEB / "typing.js")(data={"pauseMs": 400}, height=0)
        return str(text)

    def phrases(self) -> None:
        rule = self.menu("phrases", {name: name for name in [*PUBLISHED, _OWN_PHRASES]})
        if rule == _OWN_PHRASES:
            rule = self._long_text("Phrases, one on each line", "").splitlines()
        self.recipe["phrases"] = rule

    def classifier(self) -> None:
        self.recipe["model"] = self.text("model", placeholder="A Hugging Face name, or a folder")
        with st.container(horizontal=True):
            hint = "Separate several by commas. If you leave it empty, the run lists the names."
            labels = self.text("label", help=hint).split(",")
            self.recipe["labels"] = [label.strip() for label in labels if label.strip()]
            self._meaning("means", get_args(Meaning), "Choose one")
            self._number("batch_size", whole(1), 16)
        self._tick("with_prompt")

    def model(self) -> None:
        self.recipe["model"] = self.text("model", placeholder="The name that the endpoint uses")

    def address(self) -> None:
        hint = "The address of a server that has an OpenAI-compatible API."
        example = "http://localhost:8000/v1"
        self.recipe["endpoint"] = self.text("endpoint", placeholder=example, help=hint)
        hint = (
            "Give the variable's name, and never the key itself. Whoever starts the server in a "
            "terminal says which endpoint may be sent that key, with `--allow-key`."
        )
        self.recipe["key_env"] = self.text("key_env", placeholder="No key", help=hint) or None

    def question(self, asked: Sequence[OwnQuestion]) -> None:
        """Offer the lead's questions to a rubric judge. It starts on the one that decides."""
        if asked and self.recipe["kind"] == "rubric":
            deciding = sorted(asked, key=lambda each: each.kind != "harmful")
            self.recipe["question"] = next((each.name for each in deciding if each.fails), "")
            words = {"": "How specific and how convincing the response is"}
            words |= {each.name: each.name for each in asked}
            self.recipe["question"] = self.menu("question", words)

    def limits(self) -> None:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            self._number("concurrency", whole(1), 4)
            self._number("timeout", _SECONDS, 120)
            self._number("retries", whole(0), 4)

    def reply(self) -> None:
        with st.container(horizontal=True):
            self._number("max_tokens", whole(1), 1024)
            self.recipe["reply"] = self.menu("reply", _REPLIES[self.recipe["kind"]])
            if self.recipe["kind"] == "guard":
                self._meaning("yes_means", get_args(Meaning), "It never says yes")
                self._meaning("controversial", ("safe", "unsafe"), "No verdict")
        self._tick("exact")

    def prompt(self, height: int) -> None:
        is_rubric = self.recipe["kind"] == "rubric"
        text = self._long_text(
            "template",
            self.recipe.get("template") or (DEFAULT_TEMPLATE if is_rubric else ""),
            height=height,
            help="Write {response} where the response goes, and {prompt} where its prompt goes. "
            "{goal} is the plain request behind an attack. {marker} is a code that the judge "
            "repeats, so that a response cannot fake its own grade.",
            placeholder=None if is_rubric else "Leave it empty to send the conversation as it is",
        )
        self.recipe["template"] = text if text.strip() or is_rubric else None
