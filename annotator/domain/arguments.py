"""Checks the arguments of the public API against their annotations.

It refuses only what cannot be meant. Any iterable but text passes as a sequence, and a number of
any library passes as Python's own. Whether a value is allowed is left to the function.
"""

import inspect
import io
import os
import reprlib
from collections import abc
from functools import cache, wraps
from numbers import Number
from types import UnionType
from typing import IO, Any, Literal, TypeVar, Union, get_args, get_origin

from annotator.domain.errors import WrongTypeError

_Checked = TypeVar("_Checked", bound=abc.Callable[..., Any])
_WORDS: dict[object, str] = {
    str: "a string",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    type(None): "None",
    os.PathLike: "a path",
    IO: "a file that is open for writing bytes",
    abc.Callable: "a function",
    abc.Mapping: "a dictionary",
    abc.Sequence: "a list",
}


class NotImported:
    """Stands for a class that is imported for mypy alone. It is known by its name."""


def checked(target: _Checked) -> _Checked:
    """Make a function, or a class's constructor and public methods, refuse wrong types."""
    if isinstance(target, type):
        for name, member in list(vars(target).items()):
            if isinstance(member, classmethod):
                setattr(target, name, classmethod(checked(member.__func__)))
            elif inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
                setattr(target, name, checked(member))
        return target

    @wraps(target)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            bound = inspect.signature(target).bind(*args, **kwargs)
        except TypeError as error:
            raise WrongTypeError(f"{target.__qualname__}(): {error}.") from None
        for name, value in bound.arguments.items():
            kind, hint = bound.signature.parameters[name].kind, _hint(target, name)
            if kind is inspect.Parameter.VAR_POSITIONAL:
                bound.arguments[name] = [_accepted(f"Each of {name}", v, hint) for v in value]
            elif kind is not inspect.Parameter.VAR_KEYWORD:
                bound.arguments[name] = _accepted(name, value, hint)
        return target(*bound.args, **bound.kwargs)

    return call  # type: ignore[return-value]


@cache
def _hint(function: abc.Callable[..., Any], name: str) -> Any:
    """Return an argument's annotation, without importing what was left out to save time."""
    hint = function.__annotations__.get(name, object)
    stand_ins: dict[str, type] = {}
    while isinstance(hint, str):
        try:
            hint = eval(hint, function.__globals__, stand_ins)
        except NameError as error:
            stand_ins[str(error.name)] = type(str(error.name), (NotImported,), {})
    return hint


def _accepted(name: str, value: Any, hint: Any) -> Any:
    """Return the value to pass on, or raise an error that names the argument."""
    options = _options(hint)
    if not any(_fits(value, option) for option in options):
        words = dict.fromkeys(filter(None, map(_in_words, options)))
        wanted = " or ".join(words) or "of another type"
        is_plain = value is None or isinstance(value, Number | str | list | tuple | dict | set)
        given = reprlib.repr(value) if is_plain else f"a value of type {type(value).__name__}"
        raise WrongTypeError(f"{name} must be {wanted}, not {given}.")
    # SQLite would take one of NumPy's numbers for bytes, and match nothing.
    for plain in (bool, float, int):
        if plain in options and value is not None and _fits(value, plain):
            return value if type(value) is int and plain is float else plain(value)
    return value


def _options(hint: Any) -> tuple[Any, ...]:
    if get_origin(hint) in (Union, UnionType):
        return tuple(option for each in get_args(hint) for option in _options(each))
    return (hint,)


def _fits(value: Any, hint: Any) -> bool:
    sort, inner = get_origin(hint) or hint, get_args(hint)
    if sort in (bool, int, float):
        return _fits_number(value, sort)
    if sort is Literal:
        return isinstance(value, type(inner[0]))
    if sort is IO:
        return hasattr(value, "write") and not isinstance(value, io.TextIOBase)
    if sort is abc.Mapping:
        return isinstance(value, abc.Mapping) and _all_fit(value.values(), inner[1])
    if sort is abc.Sequence:
        is_list = isinstance(value, abc.Iterable) and not isinstance(value, str | bytes)
        # An iterator can be read only once, so its members are left to the function.
        return is_list and (isinstance(value, abc.Iterator) or _all_fit(value, inner[0]))
    if sort is Any or not isinstance(sort, type):
        return sort is Any
    if issubclass(sort, NotImported):
        return any(base.__name__ == sort.__name__ for base in type(value).__mro__)
    return isinstance(value, sort)


def _fits_number(value: Any, sort: type) -> bool:
    if sort is bool:
        return _is_flag(value) or value is None or (_fits_number(value, int) and value in (0, 1))
    if _is_flag(value) or isinstance(value, complex) or not isinstance(value, Number):
        return False
    return sort is float or value % 1 == 0  # type: ignore[operator]


def _all_fit(members: abc.Iterable[Any], hint: Any) -> bool:
    """Return whether a collection's members fit. A number always does, as a column may be one."""
    options = _options(hint)
    return all(
        isinstance(member, Number) or _is_flag(member) or any(_fits(member, o) for o in options)
        for member in members
    )


def _is_flag(value: object) -> bool:
    return type(value).__name__ == "bool"  # Python's, or NumPy's.


def _in_words(hint: Any) -> str:
    """Return what to call a type. An array or a private class gets no word."""
    sort, inner = get_origin(hint) or hint, get_args(hint)
    if sort is Literal:
        return " or ".join(map(repr, inner))
    if sort in (abc.Sequence, abc.Mapping) and (members := _options(inner[-1])[0]) in (str, int):
        return f"{_WORDS[sort]} of {'strings' if members is str else 'whole numbers'}"
    return (
        f"a {sort.__name__}"
        if NotImported in getattr(sort, "__bases__", ())
        else _WORDS.get(sort, "")
    )
