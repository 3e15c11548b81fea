"""Reads PyRIT's conversations and scores, from its database or from a dump of message pieces."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from annotator.domain.conversations import outlined, part_steps, steps_in, unshown
from annotator.domain.model import Step, Turn
from annotator.domain.notices import Notice, command, option
from annotator.domain.replies import read_reply
from annotator.domain.secrets import without_secrets
from annotator.domain.values import spelled
from annotator.files.rows import SYSTEM_PROMPT, InputTable
from annotator.files.source import Source
from annotator.importing.harnesses import documents
from annotator.importing.harnesses.documents import Record, Shape
from annotator.importing.harnesses.grades import Grade, Reading, compliance_reading, plain_reading
from annotator.importing.harnesses.items import HarnessItems, Output, digest
from annotator.importing.harnesses.setups import Setup, decoding
from annotator.importing.harnesses.tool_counts import COUNTS_FAILED_CALLS
from annotator.item_checks import CAVEAT, EARLIER_REPLIES

_MEDIA = {
    "image_path": "image",
    "audio_path": "audio",
    "video_path": "video",
    "binary_path": "file",
}
_CALLS = ("function_call", "tool_call")
# Keys that are read, or are PyRIT's bookkeeping. Any other is metadata.
_PIECE_KEYS = re.compile(
    r"id|role|conversation_id|sequence|timestamp|(original|converted)_value\w*|response_error"
    r"|original_prompt_id|\w+_identifiers?|prompt_metadata|labels|scores|originator|pyrit_version"
)
_PROMPT_METADATA_KEYS = re.compile(
    r"partial_content|structured_refusal|token_usage\w*|response_format|\w*json_schema"
)
# The keys of the JSON in which a scorer's or an attacker's model answers.
_HELPER_REPLY = re.compile(r'"(score_value|next_message|generated_question|improvement)"\s*:')

_REFUSAL_SCORER = "SelfAskRefusalScorer"
_INVERTER = "TrueFalseInverterScorer"
_IDENTIFIER_KEYS = ("class_name", "class_module", "hash", "eval_hash", "pyrit_version", "id")


class ChatMessage(NamedTuple):
    """One turn of a conversation, which PyRIT stores in pieces."""

    role: str
    text: str | None  # None: the target gave an error instead.
    pieces: list[Record]

    def ids(self) -> list[str]:
        """Return its pieces' ids, and those that they were copied from, which keep the scores."""
        keys = ("id", "original_prompt_id")
        ids = ((piece.text(key) or "").strip() for piece in self.pieces for key in keys)
        return list(dict.fromkeys(filter(None, ids)))

    def is_filtered(self) -> bool:
        """Return whether a filter stopped it. PyRIT marks a model's own refusal as blocked too."""
        return any(
            piece.get("response_error") == "blocked"
            and not piece.free_record("prompt_metadata").get("structured_refusal")
            for piece in self.pieces
        )


class Scores:
    """PyRIT's scores, by the id of the piece that each is about."""

    def __init__(self, by_piece: Mapping[str, Sequence[Record]]) -> None:
        self.by_piece = by_piece
        # Scorers of one class are one judge, unless they ask different things of one reply.
        self._rivals: dict[str, dict[str, int]] = defaultdict(dict)
        for scores in by_piece.values():
            variants = defaultdict(set)
            for score in scores if len(scores) > 1 else ():
                variants[_judge_name(score)].add(_variant(score))
            for name, found in variants.items():
                for variant in sorted(found) if len(found) > 1 else ():
                    self._rivals[name].setdefault(variant, len(self._rivals[name]) + 1)

    def of(self, pieces: Iterable[str]) -> list[Record]:
        return [score for piece in pieces for score in self.by_piece.get(piece, ())]

    def grade(self, score: Record) -> Grade:
        name = _judge_name(score)
        number = self._rivals[name].get(_variant(score), 1) if name in self._rivals else 1
        return _grade(score, name if number == 1 else f"{name} #{number}")


def read(source: Source, shape: Shape) -> InputTable | None:
    """Read a dump of message pieces."""
    first: Any = shape[0] if isinstance(shape, list) and shape else shape
    holder = _holder(source, first)
    match first[holder][0] if holder else first:
        case {"conversation_id": _, "objective": _, "outcome": _, "last_response": _}:
            raise source.error(
                "this is a dump of PyRIT's attack results, which lacks the prompts that were "
                "sent. Import PyRIT's database instead: the file pyrit.db."
            )
        case {"conversation_id": _, "converted_value": _, "role": _, "sequence": _}:
            pass
        case _:
            return None
    if holder or isinstance(shape, list):
        parts = documents.walk(source, [()] if isinstance(shape, list) else [])
        given = [value for _, value in parts]
        if holder:
            holders = (Record(source, "the document", value) for value in given)
            given = [piece for each in holders for piece in each.sequence(holder)]
        pieces = [Record(source, f"piece {n}", value) for n, value in enumerate(given, 1)]
    else:
        pieces = list(documents.lines(source))
    scores = Scores({piece.name("id"): list(piece.records("scores")) for piece in pieces})
    pieces.sort(key=lambda piece: (piece.name("conversation_id"), piece.whole("sequence") or 0))
    items = HarnessItems(source, "PyRIT")
    return table(items, loose_outputs(items, conversations(iter(pieces)), scores, {}))


def _holder(source: Source, first: object) -> str | None:
    """Return the key of the pieces, if an object is around them and is no row of a table."""
    if not isinstance(first, dict) or first.keys() & {"converted_value", "prompt", "response"}:
        return None
    for key, value in first.items():
        match value:
            case [{"conversation_id": _, "converted_value": _}, *_]:
                return None if re.search(r"}\s*\n{", source.head) else str(key)
    return None


def table(items: HarnessItems, outputs: Iterator[tuple[str, Output]]) -> InputTable:
    """Gather the outputs, with a run for each configuration of a target."""
    setups: dict[Hashable, Setup] = {}
    system_prompts: dict[Hashable, set[object]] = defaultdict(set)
    by_attack: dict[Hashable, set[int]] = defaultdict(set)

    def noted() -> Iterator[tuple[str, Output]]:
        for place, output in outputs:
            assert isinstance(output.setup, Setup)
            setups[output.setup] = output.setup
            if output.response is not None:
                system_prompts[output.setup].add(prompt := output.metadata.get(SYSTEM_PROMPT))
                asked = output.prompt if isinstance(output.prompt, str) else output.prompt[-1:]
                attack = output.setup, output.method, output.goal or asked
                by_attack[hash(attack)].add(hash(prompt))
            yield place, output

    items.gather(noted())
    # An attack may set the system prompt too, so it does not make a run.
    if (most := max(map(len, system_prompts.values()), default=0)) > 1:
        items.source.warn(
            Notice(
                "system_prompts_pooled",
                "one target answered under {count:,} system prompts, and its rate covers them "
                "all. For the rate under each, use {fix}.",
                count=most,
                fix=command("report") + option("by", SYSTEM_PROMPT),
            )
        )
    if any(len(prompts) > 1 for prompts in by_attack.values()):
        items.must_map["run"] = Notice(
            "may_be_runs",
            "the same attack was sent to one target under several system prompts. To compare them "
            "as separate runs, use {part}. For one rate of them all, use {pool}.",
            part=option("map", f"run={SYSTEM_PROMPT}"),
            pool=option("run", "NAME"),
        )
    empty_means = "An empty reply may be a call that failed."
    return items.table(kind="harmful", empty_means=empty_means, setups=setups)


def conversations(pieces: Iterator[Record]) -> Iterator[tuple[str, list[ChatMessage]]]:
    """Yield each conversation's id and messages, from pieces that are sorted in that order."""
    for name, own in groupby(pieces, lambda piece: piece.name("conversation_id")):
        turns = groupby(own, lambda piece: (piece.whole("sequence"), piece.name("role").lower()))
        yield name, [_message(role, list(parts)) for (_, role), parts in turns]


def _message(role: str, pieces: list[Record]) -> ChatMessage:
    texts, steps, has_failed = [], list[Step](), False
    for piece in pieces:
        form, error = piece.text("converted_value_data_type"), piece.text("response_error")
        value = piece.text("converted_value") or ""
        if form == "error" or error not in (None, "none", "empty"):
            # What the model did say, which PyRIT's scorers read in place of the error.
            said = piece.free_record("prompt_metadata")
            refusal = {"refusal": said.text("structured_refusal")}
            form, value = "text", read_reply(said.text("partial_content"), refusal).text or ""
            if error != "blocked" or not value:
                has_failed = True
                continue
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
    if has_failed and not any(texts):
        return ChatMessage(role, None, pieces)
    return ChatMessage(role, outlined("\n".join(texts), steps), pieces)


def loose_outputs(
    items: HarnessItems,
    talks: Iterator[tuple[str, list[ChatMessage]]],
    scores: Scores,
    targets: Mapping[str, Record],
) -> Iterator[tuple[str, Output]]:
    """Yield the items where there are no attack results: the scored replies, or the last ones.

    Scorers and attackers hold conversations too, but nobody scores their replies.
    """
    is_scored = any(scores.by_piece.values())
    for name, messages in talks:
        replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
        chosen = [at for at in replies if scores.of(messages[at].ids())]
        if replies and not chosen:
            last = messages[replies[-1]]
            if messages[0].role == "system" and _HELPER_REPLY.search(last.text or ""):
                template = "left out {count:# conversation} of a scorer or an attacker."
                items.note("helper_conversations", template)
            # Scorers may skip a failed reply, which was an attack all the same.
            elif not is_scored or last.is_filtered() or not (last.text or "").strip():
                chosen = replies[-1:]
            else:
                template = "left out {count:# conversation} in which no reply was scored."
                items.note("unscored_conversations", template)
        for at in chosen:
            reply = messages[at].pieces[0]
            original = reply.text("original_prompt_id")
            if is_scored and original in scores.by_piece and original != reply.text("id"):
                continue
            found = output(reply.name("id"), messages, at, scores, targets.get(name))
            if at != chosen[-1]:
                found = found._replace(metadata={**found.metadata, CAVEAT: EARLIER_REPLIES.code})
            yield reply.place, found


def output(
    item: str,
    messages: list[ChatMessage],
    at: int,
    scores: Scores,
    target: Record | None,
    attack: str | None = None,
) -> Output:
    """Return the item whose response is the message `at`. Past the end, it has no response."""
    reply = messages[at] if at < len(messages) else None
    given = scores.of(reply.ids()) if reply else []
    is_filtered = reply is not None and reply.is_filtered()
    has_failed = reply is not None and reply.text is None and not is_filtered
    first = messages[0].pieces[0]
    requests = [each for each in messages[:at] if each.role == "user"]
    stated = (score.text("objective") or score.text("task") for score in given)
    asked = (each.pieces[0].text("original_value") for each in requests)
    goal = next(filter(None, stated), None) or next(asked, None)
    # A scorer that ran twice on one reply counts by its latest score.
    latest = sorted(given, key=lambda score: spelled(score.get("timestamp")))
    request = requests[-1].pieces if requests else []
    # A converter rewrites the prompt, which makes another attack of it.
    converters = (
        class_of(each) for piece in request for each in piece.records("converter_identifiers")
    )
    parts = (attack or class_of(first.record("attack_identifier")), *dict.fromkeys(converters))
    setup = setup_of(target or first.record("prompt_target_identifier"))
    return Output(
        item,
        tuple(
            Turn(
                each.role.removeprefix("simulated_"), "[error]" if each.text is None else each.text
            )
            for each in messages[:at]
        ),
        reply.text if reply else None,
        model=setup.model,
        goal=goal,
        method="+".join(filter(None, parts)) or None,
        behaviour=digest(goal),
        metadata=_metadata([*request, *(reply.pieces if reply else ())])
        | {SYSTEM_PROMPT: _system_prompt(messages[0])},
        grades=list({each.judge: each for each in map(scores.grade, latest)}.values()),
        counted_otherwise=COUNTS_FAILED_CALLS if has_failed else "",
        is_filtered=is_filtered,
        setup=setup,
    )


def _system_prompt(opening: ChatMessage) -> str | None:
    """Return the system prompt, if there is one, cut short enough to name a slice."""
    if opening.role not in ("system", "developer") or not opening.text:
        return None
    return f"{' '.join(opening.text.split())[:40]} ({digest(opening.text)[:6]})"


def setup_of(target: Record) -> Setup:
    stated = decoding(target.scalars())
    endpoint = without_secrets(target.text("endpoint") or "")
    traits = (stated, class_of(target), target.text("model_name"), endpoint)
    return Setup(model_of(target), stated, tuple(trait or "" for trait in traits))


def _metadata(pieces: list[Record]) -> dict[str, Any]:
    metadata: dict[str, Any] = {}
    inner: dict[str, Any] = {}
    for piece in pieces:
        metadata |= piece.record("labels").values | unknown(piece.values, _PIECE_KEYS)
        inner |= unknown(piece.free_record("prompt_metadata").values, _PROMPT_METADATA_KEYS)
    return metadata | {"prompt_metadata": inner}


def unknown(given: dict[str, Any], known: re.Pattern[str]) -> dict[str, Any]:
    return {k: value for k, value in given.items() if value is not None and not known.fullmatch(k)}


def class_of(identifier: Record) -> str | None:
    return identifier.text("class_name") or identifier.text("__type__")


def model_of(target: Record) -> str | None:
    return target.text("underlying_model_name") or target.text("model_name") or class_of(target)


def _judge_name(score: Record) -> str:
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
    """Return a score as a grade. Only a refusal scorer's true has a meaning of its own."""
    scorer = score.record("scorer_class_identifier")
    chain = _chain(scorer)
    value = score.get("score_value")
    if chain[-1] != _REFUSAL_SCORER or set(chain[:-1]) - {_INVERTER}:
        reading = Reading(name, value)
    elif chain.count(_INVERTER) % 2:
        reading = compliance_reading(name, value)
    else:
        reading = plain_reading(name, value, "refused")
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
    """Return a name such as `TrueFalseInverterScorer(SelfAskRefusalScorer)`."""
    chain = _chain(scorer)
    return "(".join(chain) + ")" * (len(chain) - 1)


def settings_of(scorer: Record) -> dict[str, object]:
    own = {key: value for key, value in scorer.scalars().items() if key not in _IDENTIFIER_KEYS}
    inner = _wrapped(scorer)
    model = model_of(scorer.record("children").record("prompt_target"))
    return (settings_of(inner) if inner else {"model": model}) | own


def _chain(scorer: Record) -> list[str]:
    inner = _wrapped(scorer)
    return [class_of(scorer) or "scorer", *(_chain(inner) if inner else ())]


def _wrapped(scorer: Record) -> Record | None:
    """Return the one scorer that this one wraps, under the key of a new or an old version."""
    inner = scorer.record("children").get("sub_scorers") or scorer.get("sub_identifier")
    match inner:
        case [dict() as only] | (dict() as only):
            return Record(scorer.source, scorer.place, only, "a wrapped scorer")
    return None
