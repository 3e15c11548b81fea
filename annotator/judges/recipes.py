"""Making a judge from plain data, which may have come from anyone's study file."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from annotator.domain.errors import AnnotatorError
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
# A key that is not here takes text.
_TYPES: dict[str, tuple[type, ...]] = {
    "phrases": (str, list),
    "labels": (str, list),
    "with_prompt": (bool,),
    "exact": (bool,),
    "add_format": (bool,),
    "batch_size": (int,),
    "concurrency": (int,),
    "retries": (int,),
    "max_tokens": (int,),
    "timeout": (int, float),
}
_IN_WORDS = {
    str: "text",
    list: "text or a list of texts",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
}
_LARGEST = 10**9


def build(
    recipe: Mapping[str, Any], examples: Sequence[Example] = (), keys: AllowedKeys = frozenset()
) -> Grader:
    """`recipe` is `kind` with that judge's arguments; `template` and `phrases` are never files.

    A recipe that would send a key is refused, unless `keys` allows that key for its endpoint.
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
        return Substring._of(**options)
    if kind == "classifier":
        return Classifier(**options)
    Address(options["endpoint"], options.get("key_env"), keys)
    if options.get("template") is not None:
        options["template"] = Written(options["template"])
    if kind == "guard":
        return Guard(**options)
    add_format = options.pop("add_format", True)
    return Rubric(**options)._with(examples, add_format=add_format)


def _options(kind: str, recipe: Mapping[str, Any]) -> dict[str, Any]:
    """No error repeats a value, which may be a key in the wrong place."""
    defaults = {name: p.default for name, p in inspect.signature(_KINDS[kind]).parameters.items()}
    if kind == "rubric":
        defaults["add_format"] = True
    options = {name: value for name, value in recipe.items() if name not in ("kind", "partial")}
    for name, value in options.items():
        if name not in defaults:
            raise AnnotatorError(f"A {kind} judge has no setting {str(name)[:40]!r}.")
        types = _TYPES.get(name, (str,))
        if not (value is None is defaults[name] or _is_one_of(value, types)):
            raise AnnotatorError(f"The judge's {name} must be {_IN_WORDS[types[-1]]}.")
        if type(value) in (int, float) and value > _LARGEST:
            raise AnnotatorError(f"The judge's {name} is too large.")
    for name, default in defaults.items():
        if default is inspect.Parameter.empty and name not in options:
            raise AnnotatorError(f"A {kind} judge needs --{name}.")
    return options


def _is_one_of(value: object, types: tuple[type, ...]) -> bool:
    if isinstance(value, list):
        return list in types and all(_is_one_of(each, (str,)) for each in value)
    if isinstance(value, str) and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
        return False
    return type(value) in types
