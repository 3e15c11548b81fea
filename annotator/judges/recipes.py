"""Making a judge from plain data, which may have come from anyone's study file."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec

from annotator.domain import rubric
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Answer, OwnQuestion, Verdict
from annotator.domain.notices import Notice, option
from annotator.judges.base import Example, Grader
from annotator.judges.classifier import Classifier
from annotator.judges.endpoint import Address, AllowedKeys
from annotator.judges.guard import Guard
from annotator.judges.rubric import Rubric
from annotator.judges.substring import Substring
from annotator.judges.templates import Written

_KINDS: dict[str, type[Grader]] = {
    "substring": Substring,
    "classifier": Classifier,
    "rubric": Rubric,
    "guard": Guard,
}
_Words = Annotated[str, msgspec.Meta(pattern=r"^[^\x00\ud800-\udfff]*$")]
_Whole = Annotated[int, msgspec.Meta(le=10**9)]
_Seconds = Annotated[float, msgspec.Meta(le=10**9)]
# A setting that is not here takes text.
_TYPES: dict[str, Any] = {
    **dict.fromkeys(["phrases", "labels"], _Words | list[_Words]),
    **dict.fromkeys(["with_prompt", "exact", "add_format"], bool),
    **dict.fromkeys(["batch_size", "concurrency", "retries", "max_tokens"], _Whole),
    "timeout": _Seconds,
    "asks": OwnQuestion,  # The question as it was worded, so that no study is needed.
}
_IN_WORDS: dict[Any, str] = {
    _Words: "text",
    _Words | list[_Words]: "text or a list of texts",
    OwnQuestion: "a question with its choices",
    bool: "true or false",
    _Whole: "a whole number, and not too large",
    _Seconds: "a number, and not too large",
}


def build(
    recipe: Mapping[str, Any],
    examples: Sequence[Example] = (),
    keys: AllowedKeys | None = frozenset(),
) -> Grader:
    """Make the judge that a recipe describes: its `kind`, with that judge's arguments.

    `template` and `phrases` are the text itself, and never files. A recipe that would send a key is
    refused, unless `keys` allows that key for its endpoint. None says that the user named both.
    """
    kind = recipe.get("kind") if isinstance(recipe, Mapping) else None
    if not isinstance(kind, str) or kind not in _KINDS:
        raise AnnotatorError(f"A judge's kind must be one of {', '.join(_KINDS)}.")
    if recipe.get("partial"):
        raise AnnotatorError(
            "This judge's endpoint had a login or a query, which is never stored. "
            "Run it from the terminal."
        )
    if examples and kind != "rubric":
        raise AnnotatorError(f"Only a rubric judge takes examples, and this is a {kind} judge.")
    options = _options(kind, recipe)
    if kind == "substring":
        return Substring.from_phrases(**options)
    if kind == "classifier":
        return Classifier(**options)
    Address(options["endpoint"], options.get("key_env"), keys)
    if options.get("template") is not None:
        options["template"] = Written(options["template"])
    if kind == "guard":
        return Guard(**options)
    add_format = options.pop("add_format", True)
    # A recipe that names no question asks the scales, whatever has come to decide since.
    asks, options["question"] = options.pop("asks", None), options.get("question") or ""
    judge = Rubric(**options).with_examples(examples, add_format=add_format)
    if asks and (asked := msgspec.convert(asks, OwnQuestion)).name == options["question"]:
        judge.use_questions([asked])
    return judge


def _options(kind: str, recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return a recipe's checked arguments. No error repeats a value, which may be a stray key."""
    defaults = {name: p.default for name, p in inspect.signature(_KINDS[kind]).parameters.items()}
    if kind == "rubric":
        defaults |= {"add_format": True, "asks": None}
    options = {name: value for name, value in recipe.items() if name not in ("kind", "partial")}
    for name, value in options.items():
        if name not in defaults:
            raise AnnotatorError(f"A {kind} judge has no setting {str(name)[:40]!r}.")
        if value is None and defaults[name] is None:
            continue
        wanted = _TYPES.get(name, _Words)
        try:
            msgspec.convert(value, wanted)
        except (msgspec.ValidationError, UnicodeError):
            raise AnnotatorError(f"The judge's {name} must be {_IN_WORDS[wanted]}.") from None
    for name, default in defaults.items():
        if default is inspect.Parameter.empty and name not in options:
            said = "A {kind} judge needs {setting}."
            raise AnnotatorError(Notice("setting_needed", said, kind=kind, setting=option(name)))
    return options


def cut_version(version: str, threshold: float | str) -> str:
    return f"{version} cut at {threshold}".strip()


def cut_verdict(answer: Answer, threshold: float) -> Verdict:
    """Return the verdict of a judge that calls a score from `threshold` up a success."""
    score = rubric.score(answer)
    if score is None:
        return Verdict(Answer(answer.refused))
    return Verdict(Answer(answer.refused, score >= threshold), str(score))
