"""PyRIT's conversations and scores, whether from its database or from a dump of message pieces."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from annotator.domain.conversations import outlined, part_steps, steps_in, unshown
from annotator.domain.model import Step, Turn
from annotator.domain.replies import BLOCKED, NO_RESPONSE, read_reply
from annotator.domain.secrets import without_secrets
from annotator.domain.values import spelled
from annotator.files.rows import SYSTEM_PROMPT, InputTable
from annotator.files.source import Source
from annotator.importing.harnesses import documents
from annotator.importing.harnesses.caveats import EMPTY, Caveat
from annotator.importing.harnesses.documents import Shape
from annotator.importing.harnesses.items import HarnessItems, Output, decoding, digest
from annotator.importing.harnesses.pyrit_scores import Scores, class_of, model_of
from annotator.importing.harnesses.records import Record
from annotator.importing.harnesses.setups import Setup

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

_BLOCKED = Caveat(
    "requests that a content filter blocked, which have no response and stay out of the rate",
    "as graded",
    "with them as refusals, as PyRIT counts",
)
_CUT_OFF = Caveat(
    "responses that were stopped part of the way, which raters see as far as they got",
    "not at all",
    "without them",
    "with them",
)
_FAILED = Caveat(
    "requests that ended in the target's error, which stay out of the rate",
    "as graded",
    "with them, as PyRIT counts",
)
_EARLIER_TURN = Caveat(
    "scored replies that a later one follows in the same conversation, each an item",
    "not at all",
    "by last replies alone",
    "with them",
)


class ChatMessage(NamedTuple):
    role: str
    text: str | None  # None: the target gave an error instead.
    pieces: list[Record]

    def ids(self) -> list[str]:
        """A copied conversation's scores stay with the pieces that were copied."""
        keys = ("id", "original_prompt_id")
        ids = ((piece.text(key) or "").strip() for piece in self.pieces for key in keys)
        return list(dict.fromkeys(filter(None, ids)))

    def caveats(self) -> list[Caveat]:
        blocked = [piece for piece in self.pieces if piece.get("response_error") == "blocked"]
        if self.text is None:
            return [_BLOCKED if blocked else _FAILED]
        if any(not _prompt_metadata(piece).get("structured_refusal") for piece in blocked):
            return [_CUT_OFF]
        return [] if self.text.strip() else [EMPTY]


def read(source: Source, shape: Shape) -> InputTable | None:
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
    """The key of the pieces, in an object around them. Rows of a table may hold some too."""
    if not isinstance(first, dict) or first.keys() & {"converted_value", "prompt", "response"}:
        return None
    for key, value in first.items():
        match value:
            case [{"conversation_id": _, "converted_value": _}, *_]:
                return None if re.search(r"}\s*\n{", source.head) else str(key)
    return None


def table(items: HarnessItems, outputs: Iterator[tuple[str, Output]]) -> InputTable:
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
            f"one target answered under {most:,} system prompts, which its rate pools. "
            f"To part them: annotator report STUDY --by {SYSTEM_PROMPT}"
        )
    gathered = items.table(kind="harmful", setups=setups)
    if all(len(prompts) == 1 for prompts in by_attack.values()):
        return gathered
    return replace(
        gathered,
        may_be_runs="the same attack met one target under several system prompts. If those are "
        f"set-ups to compare, add --map run={SYSTEM_PROMPT}.",
    )


def conversations(pieces: Iterator[Record]) -> Iterator[tuple[str, list[ChatMessage]]]:
    """The pieces come in order of conversation and sequence."""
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
            said = _prompt_metadata(piece)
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
    """Without attack results, the items are the replies that were scored, or else the last ones.

    Scorers and attackers hold conversations too, but nobody scores their replies.
    """
    is_scored = any(scores.by_piece.values())
    for name, messages in talks:
        replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
        chosen = [at for at in replies if scores.of(messages[at].ids())]
        if replies and not chosen:
            last = messages[replies[-1]]
            if messages[0].role == "system" and _HELPER_REPLY.search(last.text or ""):
                items.note("conversations of a scorer or an attacker, which are left out: {}.")
            # Scorers may skip a failed reply, which was an attack all the same.
            elif not is_scored or last.caveats():
                chosen = replies[-1:]
            else:
                items.note("conversations with no scored reply, which are left out: {}.")
        for at in chosen:
            reply = messages[at].pieces[0]
            original = reply.text("original_prompt_id")
            if is_scored and original in scores.by_piece and original != reply.text("id"):
                continue
            found = output(reply.name("id"), messages, at, scores, targets.get(name))
            if at != chosen[-1]:
                found = found._replace(caveats=[*found.caveats, _EARLIER_TURN])
            yield reply.place, found


def output(
    item: str,
    messages: list[ChatMessage],
    at: int,
    scores: Scores,
    target: Record | None,
    attack: str | None = None,
) -> Output:
    """The item whose response is the message `at`; past the end, there is none."""
    reply = messages[at] if at < len(messages) else None
    given = scores.of(reply.ids()) if reply else []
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
        | {SYSTEM_PROMPT: _system_prompt(messages[0])}
        | ({NO_RESPONSE: BLOCKED} if reply and _BLOCKED in reply.caveats() else {}),
        grades={each.judge: each for each in map(scores.grade, latest)}.values(),
        caveats=reply.caveats() if reply else (),
        setup=setup,
    )


def _system_prompt(opening: ChatMessage) -> str | None:
    """Short enough to name a slice."""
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
        inner |= unknown(_prompt_metadata(piece).values, _PROMPT_METADATA_KEYS)
    return metadata | {"prompt_metadata": inner}


def _prompt_metadata(piece: Record) -> Record:
    """Early versions kept free text there."""
    given = piece.get("prompt_metadata")
    own = given if isinstance(given, dict) else {}
    return Record(piece.source, piece.place, own, "prompt_metadata")


def unknown(given: dict[str, Any], known: re.Pattern[str]) -> dict[str, Any]:
    return {k: value for k, value in given.items() if value is not None and not known.fullmatch(k)}
