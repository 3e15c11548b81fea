"""What a judge is called, and which stored judge a name or a version means."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sqlite_utils import Database

from annotator.errors import AnnotatorError
from annotator.model import Judge
from annotator.store.judges import load_judges


def judge_names(judges: Mapping[int, Judge]) -> dict[int, str]:
    """What each judge is called: its name, with its version where that tells two apart."""
    uses = Counter(judge.name for judge in judges.values())
    return {key: each.title if uses[each.name] > 1 else each.name for key, each in judges.items()}


def find_judge(judges: Mapping[int, Judge], name: str) -> int:
    keys = {called: key for key, called in judge_names(judges).items()}
    if name not in keys:
        raise no_such_judge(name, list(keys))
    return keys[name]


def no_such_judge(name: str, names: Sequence[str]) -> AnnotatorError:
    if versions := [each for each in names if each.startswith(f"{name}@")]:
        return AnnotatorError(f"{name!r} has several versions. Name one: {', '.join(versions)}.")
    known = f"The judges are: {', '.join(names)}." if names else "The study has none."
    return AnnotatorError(f"There is no judge {name!r}. {known}")


def key_of(db: Database, judge: Judge) -> int | None:
    for key, other in load_judges(db).items():
        if (other.name.casefold(), other.version) == (judge.name.casefold(), judge.version):
            if other.questions != judge.questions:
                raise AnnotatorError(
                    f"The {other.name} judge's version {other.version} answers other questions. "
                    "Give this one another name or version."
                )
            return key
    return None
