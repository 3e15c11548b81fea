"""What a judge is called, and which stored judge a name or a version means."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import Judge


def judge_names(judges: Mapping[int, Judge]) -> dict[int, str]:
    """What every page and report calls each judge: its name, or its label if it has namesakes."""
    uses = Counter(judge.name for judge in judges.values())
    return {key: each.label if uses[each.name] > 1 else each.name for key, each in judges.items()}


def exported_names(judges: Mapping[int, Judge]) -> dict[int, str]:
    """What a study that imports their verdicts will call them. It knows no version's number."""
    return judge_names({key: replace(judge, number=0) for key, judge in judges.items()})


def find_judge(judges: Mapping[int, Judge], name: str) -> int:
    """By what a report calls it, or by NAME@VERSION, as exports do."""
    names = judge_names(judges)
    for key, judge in judges.items():
        if name in (names[key], judge.label, judge.title):
            return key
    if versions := [names[key] for key, judge in judges.items() if judge.name == name]:
        raise AnnotatorError(f"{name!r} has several versions. Name one: {', '.join(versions)}.")
    known = f"The judges are: {', '.join(names.values())}." if names else "The study has none."
    raise AnnotatorError(f"There is no judge {name!r}. {known}")


def key_of(judges: Mapping[int, Judge], judge: Judge) -> int | None:
    """The stored judge that this one is, whatever version has been stated for it since."""
    namesakes = {
        key: other
        for key, other in judges.items()
        if other.name.casefold() == judge.name.casefold()
    }
    own = [key for key, other in namesakes.items() if other.own_version == judge.version]
    for key in own or [key for key, other in namesakes.items() if other.version == judge.version]:
        other = namesakes[key]
        differs = any(other.settings.get(name, how) != how for name, how in judge.settings.items())
        # A guard's replies may have shown it to answer more than it set out to.
        found_later = {"refused"} if "endpoint" in judge.settings else set()
        if (other.questions ^ judge.questions) - found_later or (
            other.own_version and not own and differs
        ):
            raise AnnotatorError(
                f"The {other.name} judge's version {other.version} answers other questions, or was "
                "run another way. Give this one another name or version."
            )
        return key
    return None
