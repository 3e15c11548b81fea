"""Below the front ends, a message offers an `Action`, so that each can word it in its own way."""

import ast
import re
from pathlib import Path

import click

import annotator
from annotator.cli import main

PACKAGE = Path(annotator.__file__).parent


def flags_of(command):
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield from (name for name in parameter.opts if name.startswith("--"))
    for inner in getattr(command, "commands", {}).values():
        yield from flags_of(inner)


def strings_in(module):
    """Yield each string, or part of an f-string, that is not a docstring."""
    tree = ast.parse(module.read_bytes())
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        is_string = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_string and node not in docstrings:
            yield node


def test_no_string_below_the_front_ends_spells_a_flag_or_a_command():
    """Other programs' flags, such as a model server's, may be named."""
    ours = [*set(flags_of(main)), *(f"annotator {name}" for name in main.commands)]
    assert {"--run", "--max-tokens", "annotator undo"} <= set(ours)
    spelled = re.compile(rf"(?<![\w-])({'|'.join(ours)})(?![\w-])")
    found = [
        f"{module.relative_to(PACKAGE)}:{node.lineno}: {node.value}"
        for module in PACKAGE.rglob("*.py")
        if module.relative_to(PACKAGE).parts[0] not in ("cli", "ui")
        for node in strings_in(module)
        if spelled.search(node.value)
    ]
    assert found == []
