"""Finds the Inspect AI logs in a folder."""

from pathlib import Path

from annotator.files.source import Source
from annotator.importing.harnesses import inspect_files


def logs_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the logs in the folder and below it, oldest first, and those that they replace.

    A retry, or a conversion to the other format, leaves a second log with the same task id.
    """
    with Source(folder).explained():
        paths = sorted(
            path
            for path in folder.rglob("*")
            if path.name.lower().removesuffix(".gz").endswith((".eval", ".json"))
            and path.is_file()
            and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        )
    found = []
    for path in paths:
        source = Source.at(path).quiet()
        with source.explained():
            header = inspect_files.header_of(source)
        if header is not None:
            spec = header.record("eval")
            found.append((spec.text("created") or "", path, spec.text("task_id") or path))
    if not found:
        raise Source(folder).error("this is a folder with no Inspect log. Name the files in it.")
    found.sort(key=lambda log: log[0])
    newest = {task: path for _, path, task in found}
    return [*newest.values()], [path for _, path, task in found if newest[task] != path]
