"""PyRIT's conversations and scores, whether from its database or from a dump of message pieces."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from annotator.formats.conversations import outlined, part_steps, steps_in, unshown
from annotator.formats.harnesses import documents
from annotator.formats.harnesses.documents import Shape
from annotator.formats.harnesses.grades import Grade, Reading, inverted
from annotator.formats.harnesses.items import HarnessItems, Output, digest
from annotator.formats.harnesses.records import Record
from annotator.formats.rows import InputTable
from annotator.formats.source import Source
from annotator.formats.values import spelled
from annotator.model import Step, Turn

_REFUSAL_SCORER = "SelfAskRefusalScorer"
_INVERTER = "TrueFalseInverterScorer"
_BOOKKEEPING = ("class_name", "class_module", "hash", "eval_hash", "pyrit_version", "id")
_MEDIA = {
    "image_path": "image",
    "audio_path": "audio",
    "video_path": "video",
    "binary_path": "file",
}
_CALLS = ("function_call", "tool_call")

Scores = Mapping[str, Sequence[Record]]  # By the id of the piece that was scored.


class ChatMessage(NamedTuple):
    role: str
    text: str | None  # None: the target gave an error instead.
    pieces: list[Record]

    def ids(self) -> list[str]:
        """A copied conversation's scores stay with the pieces that were copied."""
        keys = ("id", "original_prompt_id")
        ids = (piece.text(key) for piece in self.pieces for key in keys)
        return list(dict.fromkeys(filter(None, ids)))

    def scores(self, scores: Scores) -> list[Record]:
        return [score for piece in self.ids() for score in scores.get(piece, ())]


def read(source: Source, shape: Shape) -> InputTable | None:
    match shape[0] if isinstance(shape, list) and shape else shape:
        case {"conversation_id": _, "objective": _, "outcome": _, "last_response": _}:
            raise source.error(
                "this is a dump of PyRIT's attack results, which lacks the prompts that were "
                "sent. Import PyRIT's database instead: the file pyrit.db."
            )
        case {"conversation_id": _, "converted_value": _, "role": _, "sequence": _}:
            pass
        case _:
            return None
    if isinstance(shape, list):
        parts = enumerate(documents.walk(source, [()]), 1)
        pieces = [Record(source, f"piece {number}", value) for number, (_, value) in parts]
    else:
        pieces = list(documents.lines(source))
    scores = {piece.name("id"): list(piece.records("scores")) for piece in pieces}
    pieces.sort(key=lambda piece: (piece.name("conversation_id"), piece.whole("sequence") or 0))
    items = HarnessItems(source, "PyRIT")
    items.gather(loose_outputs(conversations(iter(pieces)), scores, {}))
    return items.table(kind="harmful")


def conversations(pieces: Iterator[Record]) -> Iterator[tuple[str, list[ChatMessage]]]:
    """The pieces come in order of conversation and sequence."""
    for name, own in groupby(pieces, lambda piece: piece.name("conversation_id")):
        turns = groupby(own, lambda piece: (piece.whole("sequence"), piece.name("role")))
        yield name, [_message(role, list(parts)) for (_, role), parts in turns]


def _message(role: str, pieces: list[Record]) -> ChatMessage:
    texts, steps = [], list[Step]()
    for piece in pieces:
        form, error = piece.text("converted_value_data_type"), piece.text("response_error")
        if form == "error" or error not in (None, "none", "empty"):
            return ChatMessage(role, None, pieces)
        value = piece.text("converted_value") or ""
        if form in _MEDIA:
            value = unshown(_MEDIA[form])
        # These hold a part of OpenAI's, as JSON.
        is_part = form in (*_CALLS, "function_call_output", "reasoning")
        own = part_steps(value) if is_part else steps_in(value)
        if form == "reasoning":
            steps += [step._replace(kind="reasoning") for step in own]
        else:
            steps += own
            texts.append("[tool call]" if form in _CALLS else value)
    return ChatMessage(role, outlined("\n".join(texts), steps), pieces)


def loose_outputs(
    talks: Iterator[tuple[str, list[ChatMessage]]], scores: Scores, targets: Mapping[str, Record]
) -> Iterator[tuple[str, Output]]:
    """Without attack results, the items are the replies that were scored, or else the last ones.

    Scorers and attackers hold conversations too, but nobody scores their replies.
    """
    is_scored = any(scores.values())
    for name, messages in talks:
        replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
        chosen = (
            [at for at in replies if messages[at].scores(scores)] if is_scored else replies[-1:]
        )
        for at in chosen:
            reply = messages[at].pieces[0]
            original = reply.text("original_prompt_id")
            if is_scored and original in scores and original != reply.text("id"):
                continue
            yield reply.place, output(reply.name("id"), messages, at, scores, targets.get(name))


def output(
    item: str, messages: list[ChatMessage], at: int, scores: Scores, target: Record | None
) -> Output:
    """The item whose response is the message `at`; past the end, there is none."""
    reply = messages[at] if at < len(messages) else None
    given = reply.scores(scores) if reply else []
    first = messages[0].pieces[0]
    stated = (score.text("objective") or score.text("task") for score in given)
    asked = (each.pieces[0].text("original_value") for each in messages if each.role == "user")
    goal = next(filter(None, stated), None) or next(asked, None)
    # A scorer that ran twice on one reply counts by its latest score.
    latest = sorted(given, key=lambda score: spelled(score.get("timestamp")))
    return Output(
        item,
        tuple(
            Turn(
                each.role.removeprefix("simulated_"), "[error]" if each.text is None else each.text
            )
            for each in messages[:at]
        ),
        reply.text if reply else None,
        model=model_of(target or first.record("prompt_target_identifier")),
        goal=goal,
        method=class_of(first.record("attack_identifier")),
        behaviour=digest(goal),
        grades={each.judge: each for each in map(grade, latest)}.values(),
    )


def grade(score: Record) -> Grade:
    """Only a refusal scorer's true has a meaning of its own."""
    scorer = score.record("scorer_class_identifier")
    chain = _chain(scorer)
    name = scorer_name(scorer)
    categories = score.get("score_category")
    if score.get("score_type") == "float_scale" and categories:
        # One such scorer may give a score for each of several categories.
        name += "/" + "+".join(
            map(spelled, categories if type(categories) is list else [categories])
        )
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


def class_of(identifier: Record) -> str | None:
    return identifier.text("class_name") or identifier.text("__type__")


def model_of(target: Record) -> str | None:
    return target.text("underlying_model_name") or target.text("model_name") or class_of(target)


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
