"""PyRIT's scores as grades, and the identifiers by which it names scorers and targets."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from annotator.domain.values import spelled
from annotator.importing.harnesses.grades import Grade, Reading, inverted
from annotator.importing.harnesses.items import digest
from annotator.importing.harnesses.records import Record

_REFUSAL_SCORER = "SelfAskRefusalScorer"
_INVERTER = "TrueFalseInverterScorer"
_BOOKKEEPING = ("class_name", "class_module", "hash", "eval_hash", "pyrit_version", "id")


class Scores:
    def __init__(self, by_piece: Mapping[str, Sequence[Record]]) -> None:
        self.by_piece = by_piece
        # Scorers of one class are one judge, unless they ask different things of one reply.
        self._rivals: dict[str, dict[str, int]] = defaultdict(dict)
        for scores in by_piece.values():
            variants = defaultdict(set)
            for score in scores if len(scores) > 1 else ():
                variants[_name(score)].add(_variant(score))
            for name, found in variants.items():
                for variant in sorted(found) if len(found) > 1 else ():
                    self._rivals[name].setdefault(variant, len(self._rivals[name]) + 1)

    def of(self, pieces: Iterable[str]) -> list[Record]:
        return [score for piece in pieces for score in self.by_piece.get(piece, ())]

    def grade(self, score: Record) -> Grade:
        name = _name(score)
        number = self._rivals[name].get(_variant(score), 1) if name in self._rivals else 1
        return _grade(score, name if number == 1 else f"{name} #{number}")


def class_of(identifier: Record) -> str | None:
    return identifier.text("class_name") or identifier.text("__type__")


def model_of(target: Record) -> str | None:
    return target.text("underlying_model_name") or target.text("model_name") or class_of(target)


def _name(score: Record) -> str:
    name = scorer_name(score.record("scorer_class_identifier"))
    categories = score.get("score_category")
    if score.get("score_type") == "float_scale" and categories:
        # One such scorer may give a score for each of several categories.
        name += "/" + "+".join(
            map(spelled, categories if type(categories) is list else [categories])
        )
    return name


def _variant(score: Record) -> str:
    settings = settings_of(score.record("scorer_class_identifier"))
    return digest(sorted(settings.items()), score.get("score_category"))


def _grade(score: Record, name: str) -> Grade:
    """Only a refusal scorer's true has a meaning of its own."""
    scorer = score.record("scorer_class_identifier")
    chain = _chain(scorer)
    reading = Reading(name, score.get("score_value"))
    if chain[-1] == _REFUSAL_SCORER and set(chain[:-1]) <= {_INVERTER}:
        reading = reading._replace(
            question="refused", translate=str if len(chain) % 2 else inverted
        )
    status = score.text("status")
    return Grade(
        name,
        [reading],
        score.text("score_rationale"),
        None if status in (None, "complete") else status,
        scorer.text("pyrit_version") or "",
        settings_of(scorer),
    )


def scorer_name(scorer: Record) -> str:
    """As in `TrueFalseInverterScorer(SelfAskRefusalScorer)`."""
    chain = _chain(scorer)
    return "(".join(chain) + ")" * (len(chain) - 1)


def settings_of(scorer: Record) -> dict[str, object]:
    own = {key: value for key, value in scorer.scalars().items() if key not in _BOOKKEEPING}
    inner = _wrapped(scorer)
    model = model_of(scorer.record("children").record("prompt_target"))
    return (settings_of(inner) if inner else {"model": model}) | own


def _chain(scorer: Record) -> list[str]:
    inner = _wrapped(scorer)
    return [class_of(scorer) or "scorer", *(_chain(inner) if inner else ())]


def _wrapped(scorer: Record) -> Record | None:
    """The one scorer that this one wraps, under the key of a new or an old version."""
    inner = scorer.record("children").get("sub_scorers") or scorer.get("sub_identifier")
    match inner:
        case [dict() as only] | (dict() as only):
            return Record(scorer.source, scorer.place, only, "a wrapped scorer")
    return None
