"""What the package offers, read from the code.

`python -m tests.released.surface` rewrites docs/reference.md, and adds anything new to
public_surface.txt. It never takes a line out: each is a promise.

Pinned are the reference's names, the JSON keys, the frames' columns, and those fields of a result
that its method's docstring names under "Returns:". Any other field may change.
"""

import ast
import dataclasses
import inspect
import re
import tempfile
from functools import cache
from pathlib import Path
from typing import get_args, get_type_hints

import click

import annotator
from annotator import study
from annotator.cli import main
from annotator.domain.model import Label
from annotator.domain.settings import Settings
from annotator.report.values import NOT_IN_JSON

PINNED = Path(__file__).with_name("public_surface.txt")
REFERENCE = Path(__file__).parents[2] / "docs" / "reference.md"

_INTRO = """\
# Reference

<!-- Written by `python -m tests.released.surface`. -->

Everything on this page, and every key of the [JSON report](report.md#json), keeps working in later
releases. Any other module or name is private.

Results go to standard output, and progress and warnings to standard error. The exit status is 0
when done and 2 for wrong usage or bad input; [`check`](report.md#in-a-pipeline) and
[`check-run`](runs.md#gate-it) add 1 and 3. Nothing else gives 1: output that cannot be written,
as on a full disk, gives 2, an unexpected error 70, and Ctrl+C 130. A closed pipe, as after
`| head`, changes nothing: the command finishes its work, and exits as it would have.
"""


def commands(command=main, parent=None, name="annotator"):
    """The context of each command, subcommands too."""
    settings = command.context_settings | {"terminal_width": 96, "help_option_names": []}
    context = click.Context(command, parent, name, **settings)
    if parent:
        yield context
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, context, inner)


def callables():
    """Each public class, method, property and function, by the name that a user writes."""
    for owner in (annotator.Study, annotator.Report):
        if owner is annotator.Study:
            yield "Study", owner
        for name in dict.fromkeys([*vars(owner), *dir(owner)]):
            member = getattr(owner, name, None)
            member = member.fget if isinstance(member, property) else member
            if not name.startswith("_") and callable(member):
                yield f"{owner.__name__}.{name}", member
    for module in ("judges", "stats"):
        for name in getattr(annotator, module).__all__:
            yield f"{module}.{name}", getattr(getattr(annotator, module), name)


def _parameters(function):
    return [each for each in inspect.signature(function).parameters.values() if each.name != "self"]


def _fields(hint):
    """Return the type of each field of a dataclass or a named tuple."""
    is_record = dataclasses.is_dataclass(hint) or hasattr(hint, "_fields")
    hints = get_type_hints(hint) if is_record else {}
    if hint is Label:
        hints["own_answers"] = dict
    for field in dataclasses.fields(hint) if dataclasses.is_dataclass(hint) else ():
        if field.metadata == NOT_IN_JSON:
            del hints[field.name]
    return {name: inner for name, inner in hints.items() if not name.startswith("_")}


def _json_keys(path, hint, first_paths):
    """Yield the path to each key. A type that was met before is given by its first path."""
    for inner in get_args(hint):
        yield from _json_keys(path, inner, first_paths)
    if not (fields := _fields(hint)):
        return
    if hint in first_paths:
        yield f"{path} is like {first_paths[hint]}"
        return
    first_paths[hint] = path
    for name, inner in fields.items():
        yield f"{path}.{name}"
        yield from _json_keys(f"{path}.{name}", inner, first_paths)


def _named_fields(path, hint, named):
    """Yield the path to each field of a result that is among the `named`."""
    for inner in get_args(hint):
        yield from _named_fields(path, inner, named)
    for name, inner in _fields(hint).items():
        if name in named:
            yield f"{path}.{name}"
            yield from _named_fields(f"{path}.{name}", inner, named)


@cache
def _names_in_study():
    """Return the names that study.py's annotations use, with those imported for mypy alone."""
    body = ast.parse(inspect.getsource(study)).body
    (for_mypy,) = (node.body for node in body if isinstance(node, ast.If))
    exec(ast.unparse(for_mypy), names := dict(vars(study)))
    return names


def _result_of(function):
    result = function.__annotations__.get("return")
    return eval(result, _names_in_study()) if isinstance(result, str) else result


def surface(demo):
    lines = [f"annotator.{name}" for name in annotator.__all__]
    for context in commands():
        lines.append(path := context.command_path)
        for each in context.command.params:
            if isinstance(each, click.Option):
                lines += [f"{path} {flag}" for flag in each.opts]
                lines += [f"{path} {each.opts[-1]} {c}" for c in getattr(each.type, "choices", ())]
    first_paths = {}
    lines += _json_keys("Estimate", annotator.Estimate, first_paths)
    for name, function in callables():
        lines.append(name)
        for position, each in enumerate(_parameters(function), 1):
            place = "" if each.kind is each.KEYWORD_ONLY else f" at {position}"
            lines.append(f"{name}({each.replace(annotation=each.empty)}){place}")
        result = _result_of(function)
        if hasattr(result, "to_dict") or result in (annotator.Estimate, Settings):
            lines += _json_keys(f"{name}()", result, first_paths)
        returns = inspect.getdoc(function).partition("Returns:")[2]
        lines += _named_fields(f"{name}()", result, re.findall(r"`(\w+)`", returns))
    frames = {name: getattr(demo, name)() for name in ("items", "verdicts", "labels", "validated")}
    frames["report().to_frame"] = demo.report().to_frame()
    lines += [f"demo.{name}()[{column}]" for name, frame in frames.items() for column in frame]
    return list(dict.fromkeys(lines))


def pinned():
    return PINNED.read_text(encoding="utf-8").splitlines()


def _as_markdown(docstring):
    """Turn a docstring's Args into a list, and its Returns into a paragraph."""
    text = re.sub(r"\n {8}", " ", docstring.strip())
    text = re.sub(r"^ {4}(\w+): ", r"- `\1`: ", text.replace("Args:\n", ""), flags=re.M)
    return text.replace("Returns:\n    ", "**Returns:** ").replace("\n    ", "\n")


def reference():
    parts = [_INTRO, "## Commands\n"]
    for context in commands():
        parts.append(f"### {context.command_path.removeprefix('annotator ')}\n")
        parts.append(f"```text\n{context.get_help()}\n```\n")
    parts.append("## Python\n")
    parts.append("`from annotator import AnnotatorError, Estimate, Report, Study, judges, stats`\n")
    for name, function in callables():
        plain = [each.replace(annotation=each.empty) for each in _parameters(function)]
        is_property = isinstance(vars(annotator.Study).get(name.removeprefix("Study.")), property)
        parts.append(f"### `{name}{'' if is_property else inspect.Signature(plain)}`\n")
        words, prompt, example = inspect.getdoc(function).partition(">>>")
        parts.append(_as_markdown(words) + "\n")
        if example:
            parts.append(f"```pycon\n{prompt}{example}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        offered = surface(annotator.Study.demo(Path(folder) / "demo.db"))
    everything = dict.fromkeys([*pinned(), *offered])
    PINNED.write_text("\n".join(everything) + "\n", encoding="utf-8")
    REFERENCE.write_text(reference(), encoding="utf-8")
