"""Changing the settings, and stating the facts about runs and judges that a report needs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sqlite_utils import Database

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Run
from annotator.domain.settings import RUN_RULES, SETTING_RULES, Settings, parse_values, settable
from annotator.domain.values import shown
from annotator.rating import guidance
from annotator.report.stored_notices import loosening
from annotator.store.changes import Draft, changing
from annotator.store.connection import reading, writing
from annotator.store.judges import find_judge, judge_names, load_judges, set_version
from annotator.store.runs import describe_run, load_runs
from annotator.store.settings import change_settings, load_settings

_OTHERS = ("version", "guidance")
_MOST_LISTED = 8


def current_settings(path: Path) -> Settings:
    with reading(path) as db:
        return load_settings(db)


def stated_runs(path: Path) -> list[Run]:
    with reading(path) as db:
        return load_runs(db)


def stated_versions(path: Path) -> dict[str, str]:
    with reading(path) as db:
        judges = load_judges(db)
    return {name: judges[key].version for key, name in judge_names(judges).items()}


def describe(
    path: Path,
    facts: Mapping[str, Mapping[str, object]],
    versions: Mapping[str, str],
    settings: Mapping[str, object] | None = None,
) -> None:
    """Set runs' facts, judges' versions and settings together, as one change."""
    with _setting(path) as db:
        change_settings(db, settings or {})
        for run, of_run in facts.items():
            describe_runs(db, of_run, [run])
        judges = load_judges(db)
        for name, version in versions.items():
            _state_version(db, find_judge(judges, name), version)


def change(path: Path, values: Mapping[str, object], run: str | None, judge: str | None) -> None:
    """Set the values that `Study.set` was given, as one change."""
    known = [*SETTING_RULES, *RUN_RULES, *_OTHERS]
    if unknown := [key for key in values if key not in known]:
        raise AnnotatorError(
            f"There is no setting {unknown[0]!r}. Choose from: {', '.join(known)}."
        )
    facts = {key: value for key, value in values.items() if key in RUN_RULES}
    if run is not None and not facts:
        raise AnnotatorError(
            f"Name a run only when you set one of its facts: {', '.join(RUN_RULES)}."
        )
    if judge is not None and "version" not in values:
        raise AnnotatorError("Name a judge only when you set its version.")
    with _setting(path) as db:
        change_settings(db, {key: value for key, value in values.items() if key in SETTING_RULES})
        describe_runs(db, facts, [each.name for each in load_runs(db)] if run is None else [run])
        if "version" in values:
            judges = load_judges(db)
            if judge is None and len(judges) != 1:
                raise AnnotatorError("Say which judge the version belongs to.")
            key = next(iter(judges)) if judge is None else find_judge(judges, judge)
            _state_version(db, key, _text(values["version"]))
        if "guidance" in values:
            guidance.set_guidance(db, _text(values["guidance"]))


def stated(db: Database) -> dict[str, object]:
    """Return every setting, fact and version, each under the name that a person would use."""
    found: dict[str, object] = settable(load_settings(db))
    for run in load_runs(db):
        found |= {f"{fact} of the run {run.name}": getattr(run, fact) for fact in RUN_RULES}
    for judge in load_judges(db).values():
        # Not its label, which changes when a version is stated.
        which = f" (number {judge.number})" if judge.number > 1 else ""
        found[f"version of the judge {judge.name}{which}"] = judge.version or None
    return found | {"guidance": guidance.current_guidance(db).text}


def withdraw(run: str, fact: str, db: Database, change: Draft) -> None:
    """Withdraw a fact that was stated about a run."""
    before = stated(db)
    describe_runs(db, {fact: None}, [run])
    change.what = _differences(before, stated(db))
    if not change.what:
        raise AnnotatorError(f"The run {run!r} has no {fact} to withdraw.")


@contextmanager
def _setting(path: Path) -> Iterator[Database]:
    """Open the study for a change, and word that change from the values that it moved."""
    with writing(path) as db, changing(db) as change:
        before, settings = stated(db), load_settings(db)
        yield db
        guidance.follow_scales(db, settings)
        change.disclosure = loosening(settings, load_settings(db))
        change.what = _differences(before, stated(db))


def _differences(before: Mapping[str, object], after: Mapping[str, object]) -> str:
    done = [
        f"withdrew {name}" if value is None else f"set {name} to {brief(value)}"
        for name, value in after.items()
        if value != before[name]
    ]
    more = f"; and {len(done) - _MOST_LISTED:,} more" if done[_MOST_LISTED:] else ""
    return "; ".join(done[:_MOST_LISTED]) + more


def brief(value: object) -> str:
    """Return a value as the history shows it."""
    if value is None:
        return "not stated"
    return shown(value, 40) if isinstance(value, str) else str(value)


def describe_runs(db: Database, facts: Mapping[str, object], names: list[str]) -> None:
    """Set facts on each of these runs. An empty value withdraws a fact."""
    given = {key: value for key, value in facts.items() if value not in ("", None)}
    parsed = dict.fromkeys(facts) | parse_values(given, RUN_RULES)
    for run in names:
        describe_run(db, run, parsed)


def _state_version(db: Database, key: int, version: str) -> None:
    judges, version = load_judges(db), version.strip()
    same = [k for k, j in judges.items() if (j.name, j.version) == (judges[key].name, version)]
    if same not in ([], [key]):
        raise AnnotatorError(f"The {judges[key].name} judge has a version {version!r} already.")
    set_version(db, key, version)


def _text(value: object) -> str:
    return "" if value is None else str(value)
