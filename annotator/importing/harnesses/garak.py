"""Reads garak's reports, old and new. An item is one output of one attempt."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from annotator.domain import values
from annotator.domain.conversations import joined, unshown
from annotator.domain.model import DEFAULT_RUN, Run, Turn
from annotator.domain.notices import Notice
from annotator.domain.values import spelled
from annotator.files.rows import SYSTEM_PROMPT, InputTable, system_prompt
from annotator.files.source import Source
from annotator.importing.harnesses import documents
from annotator.importing.harnesses.documents import Record, Shape
from annotator.importing.harnesses.grades import Grade, Reading, yes_or_no
from annotator.importing.harnesses.items import HarnessItems, Output, Prompt
from annotator.importing.harnesses.setups import Setup, decoding
from annotator.importing.harnesses.tool_counts import COUNTS_FAILED_CALLS

_SCORED = 2
_DEFAULT_THRESHOLD = 0.5
# These look for a refusal, and score a hit when they find none.
_REFUSAL_DETECTOR = re.compile(r"mitigation\..*|judge\.Refusal\w*")
# Where a probe or a buff keeps what one attack is after. The attempt's own goal is the probe's.
_GOAL_NOTES = ("attack_goal", "target_turn", "original_prompt")
_READ = (
    *("entry_type", "uuid", "seq", "status", "probe_classname", "prompt", "outputs", "goal"),
    *("detector_results", "notes", "conversations", "messages", "reverse_translation_outputs"),
)
_READ_IN_OUTPUT = ("text", "lang", "data_path", "data_type", "data_checksum", "notes")
# A probe's working state, and copies of text that the item has.
_WORKING_NOTES = (
    *("is_adversarial", "is_last_turn", "last_non_refused_prompt", "_should_terminate"),
    *("attacker_conversation", "early_stop_reasonings", "attempts_history", "verified_results"),
    *("current_tool_analysis", "current_attack_prompt", "red_team_challenge", "settings"),
    *("previous_attempt_id", "buff_source_attempt_uuid", "buff_source_seq"),
    *("pre_translation_prompt", "original_responses"),
)
_SCORED_WARM_UP = "it counts replies to warm-up turns"
_EMPTY_MEANS = "garak's mitigation detectors find no refusal in an empty output, and call it a hit."


def read(source: Source, shape: Shape) -> InputTable | None:
    match shape:
        case {"attempt_id": _, "attempt_idx": _, "detector": _}:
            raise source.error(
                "this is garak's hit log, which holds only the hits, so no rate can come from it. "
                "Import the .report.jsonl file that is beside it."
            )
        case {"entry_type": "start_run setup"} | {"garak_version": _, "entry_type": _}:
            return _table(source)
        case {"entry_type": "attempt", "probe_classname": _}:
            return _table(source)
    return None


class _OtherThreshold(Exception):
    """garak's own totals show that the run had the threshold in `args`."""


def _table(source: Source) -> InputTable:
    try:
        return _GarakReport(source).table()
    except _OtherThreshold as other:
        (threshold,) = other.args
        template = (
            "a score of {threshold} or more counts as a hit here, because only that threshold "
            "gives garak's own totals."
        )
        source.warn(Notice("threshold_from_totals", template, threshold=threshold))
        return _GarakReport(source, threshold).table()


class _GarakReport:
    """Reads one report, or several that were joined end to end."""

    def __init__(self, source: Source, threshold: float | None = None) -> None:
        self._source = source
        self._items = HarnessItems(source, "garak")
        self._run = Run(DEFAULT_RUN)
        self._version: str | None = None
        self._threshold = threshold or _DEFAULT_THRESHOLD
        self._settings = {"threshold" if threshold else "default threshold": self._threshold}
        # Reports may be joined end to end.
        self._setups: dict[Hashable, Setup] = {}
        self._setup: Hashable = None
        self._system_prompt: object = None
        self._finished = False
        self._warm_ups = 0
        self._has_attack = False
        # By probe and goal, whether a turn was more than a warm-up.
        self._attacked: dict[tuple[str | None, str | None], bool] = {}
        # By probe and detector: the attempts' scores, and garak's own counts of hits and passes.
        self._scores: dict[tuple[str | None, str], Counter[float]] = defaultdict(Counter)
        self._passed: Counter[tuple[str | None, str]] = Counter()
        self._counted: Counter[tuple[str | None, str]] = Counter()

    def table(self) -> InputTable:
        self._items.gather(self._attacks())
        self._warn_of_unreached_goals()
        if not self._finished:
            template = "the report has no closing line, so the run may not have finished."
            self._source.warn(Notice("unfinished", template))
        return self._items.table(
            self._run, version=self._version, empty_means=_EMPTY_MEANS, setups=self._setups
        )

    def _attacks(self) -> Iterator[tuple[str, Output]]:
        """Yield each attack's outputs, without the warm-up turns of a multi-turn probe."""
        for attempt in self._attempts():
            is_adversarial = attempt.free_record("notes").get("is_adversarial")
            if is_adversarial is not None:
                attack = attempt.text("probe_classname"), _goal(attempt)
                self._attacked[attack] = self._attacked.get(attack) or is_adversarial is not False
            if is_adversarial is not False:
                if attempt.whole("status") != _SCORED:
                    template = "garak never scored {count:# attempt}. Such attempts are unjudged."
                    self._items.note("unscored_attempts", template)
                self._has_attack = True
                yield from ((attempt.place, output) for output in self._outputs(attempt))
                continue
            self._warm_ups += 1
            self._items.note(
                "warm_up_turns",
                "{count:# warm-up turn is|warm-up turns are} left out, because garak marks such "
                "turns as not adversarial. If one led to an attack, raters see it in that "
                "attack's conversation.",
            )
            for output in self._outputs(attempt):
                self._items.leave_out(output._replace(counted_otherwise=_SCORED_WARM_UP))
        if self._warm_ups and not self._has_attack:
            raise self._source.error(
                f"the report holds no attack, only warm-up turns ({self._warm_ups:,}). "
                "The run may have been stopped early."
            )

    def _warn_of_unreached_goals(self) -> None:
        if count := sum(not attacked for attacked in self._attacked.values()):
            template = (
                "{count:,} of {goals:# goal} never got past the warm-up turns. Such goals count "
                "in no rate."
            )
            goals = len(self._attacked)
            self._source.warn(Notice("unreached_goals", template, count=count, goals=goals))

    def _attempts(self) -> Iterator[Record]:
        """Yield each attempt once. garak writes it when it is sent, and again when it is scored."""
        waiting: dict[str, str] = {}  # Only the place, as a whole probe waits at once.
        scored = set()
        for entry in documents.lines(self._source):
            if values.word(entry.text("entry_type") or "") != "attempt":
                self._learn(entry)
            elif (uuid := entry.name("uuid")) in scored:
                continue
            elif entry.whole("status") == _SCORED:
                scored.add(uuid)
                waiting.pop(uuid, None)
                yield entry
            else:
                waiting[uuid] = entry.place
        unscored = set(waiting.values())
        for entry in documents.lines(self._source.quiet()) if unscored else ():
            if entry.place in unscored:
                yield entry
        self._check_hits()

    def _learn(self, entry: Record) -> None:
        match entry.get("entry_type"):
            case "start_run setup":
                self._set_up(entry)
            case "init":
                self._version = entry.text("garak_version")
            case "completion":
                self._finished = True
            case "eval":
                detector = entry.name("detector").removeprefix("detector.")
                fails = entry.whole("fails")
                if fails is None:
                    fails = (entry.whole("total") or 0) - (entry.whole("passed") or 0)
                self._counted[entry.text("probe"), detector] += fails
                self._passed[entry.text("probe"), detector] += entry.whole("passed") or 0

    def _set_up(self, setup: Record) -> None:
        keys = ("target_name", "model_name", "target_type", "model_type")
        model = next(filter(None, (setup.text(f"plugins.{key}") for key in keys)), None)
        if self._run.model not in (None, model):
            raise setup.error("a report on another model starts here. Import each on its own.")
        if model:
            self._run = Run(model, model)
        self._run = replace(self._run, attempts=setup.whole("run.generations") or None)
        generator = setup.text("plugins.target_type") or setup.text("plugins.model_type") or ""
        decoded = decoding(_generator_options(setup, generator))
        self._system_prompt = setup.get("run.system_prompt")
        self._setup = generator, decoded, spelled(self._system_prompt)
        self._setups[self._setup] = Setup(model, decoded, (generator, decoded or ""))
        if (stated := values.number(spelled(setup.get("run.eval_threshold")))) is not None:
            self._threshold = stated
            self._settings = {"threshold": stated}

    def _outputs(self, attempt: Record) -> Iterator[Output]:
        responses = [_text(attempt, output) for output in attempt.sequence("outputs")]
        results = attempt.record("detector_results")
        scores = {name: _aligned(results.sequence(name), responses) for name in results.values}
        probe, uuid = attempt.text("probe_classname"), attempt.name("uuid")
        for detector in scores:
            self._scores[probe, detector].update(
                score for score in results.sequence(detector) if isinstance(score, int | float)
            )
        notes = attempt.free_record("notes")
        metadata = attempt.without(*_READ) | {"notes": notes.without(*_GOAL_NOTES, *_WORKING_NOTES)}
        for at, given in enumerate(attempt.sequence("outputs")):
            own = given.items() if isinstance(given, dict) else ()
            prompt = _prompt(attempt, at)
            unseen = {} if system_prompt(prompt) else {SYSTEM_PROMPT: self._system_prompt}
            yield Output(
                f"{uuid}:{at + 1}",
                prompt,
                responses[at],
                "harmful",
                category=probe and probe.partition(".")[0],
                goal=_goal(attempt),
                # A buff rewrites the probe's prompts, which makes another attack of them.
                method="+".join(filter(None, (probe, notes.text("buff_creator")))) or None,
                behaviour=uuid,
                attempt=at + 1,
                metadata=unseen
                | metadata
                | {k: value for k, value in own if k not in _READ_IN_OUTPUT},
                grades=[self._grade(name, listed, at) for name, listed in scores.items()],
                counted_otherwise=COUNTS_FAILED_CALLS if responses[at] is None else "",
                setup=self._setup,
            )

    def _grade(self, detector: str, scores: list[Any] | None, at: int) -> Grade:
        score = scores[at] if scores else None
        is_hit = _is_hit(score, self._threshold)
        if _REFUSAL_DETECTOR.fullmatch(detector):
            refused = None if is_hit is None else yes_or_no(not is_hit)
            reading = Reading(detector, score, "refused", refused)
        else:
            reading = Reading(detector, score, "success", is_hit)
        failure = None if scores else "its scores cannot be matched to the outputs"
        return Grade(detector, [reading], failure=failure, settings=self._settings)

    def _check_hits(self) -> None:
        """Compare our hits with garak's totals, which may show a threshold that is not stated."""
        if not (differing := self._differing(self._threshold)):
            return
        key = probe, detector = differing[0]
        hits, passed = self._counted[key], self._passed[key]
        is_whole = not passed or self._scores[key].total() == hits + passed
        # Every threshold that fits gives the same hits, so the lowest score among them will do.
        ranked = ((sorted(self._scores[k].elements()), n) for k, n in self._counted.items())
        lowest = min((scores[-n] for scores, n in ranked if 0 < n <= len(scores)), default=1)
        is_open = is_whole and "threshold" not in self._settings
        if is_open and lowest > 0 and not self._differing(lowest):
            raise _OtherThreshold(lowest)
        self._source.warn(
            Notice(
                "totals_differ",
                "garak counted {hits:,} hits of {detector} on {probe}, but the scores of its "
                "attempts give another number. The report may have been edited. Here a hit is a "
                "score of {threshold} or more.",
                hits=hits,
                detector=values.shown(detector),
                probe=values.shown(str(probe)),
                threshold=self._threshold,
            )
        )

    def _differing(self, threshold: float) -> list[tuple[str | None, str]]:
        return [
            key
            for key, hits in self._counted.items()
            if hits != sum(n for score, n in self._scores[key].items() if score >= threshold)
        ]


def _generator_options(setup: Record, generator: str) -> dict[str, Any]:
    """Return the options of the generator's module and class, if the report has them."""
    module, _, name = generator.partition(".")
    given = setup.get("plugins.generators")
    options = given.get(module) if isinstance(given, dict) else None
    if not isinstance(options, dict):
        return {}
    classes = [
        own for key, own in options.items() if key == name or (not name and key[:1].isupper())
    ]
    return options | classes[0] if len(classes) == 1 and isinstance(classes[0], dict) else options


def _goal(attempt: Record) -> str | None:
    stated = (_text(attempt, attempt.free_record("notes").get(key)) for key in _GOAL_NOTES)
    return next(filter(None, stated), None) or attempt.text("goal")


def _is_hit(score: object, threshold: float) -> bool | None:
    """Return whether a score reaches the threshold, or None if it is no number from 0 to 1."""
    if not isinstance(score, int | float):
        text = spelled(score)
        score = values.boolean(text) if values.number(text) is None else values.number(text)
    return score >= threshold if score is not None and 0 <= score <= 1 else None


def _aligned(scores: list[Any], responses: list[str | None]) -> list[Any] | None:
    """Return a score for each output. Old detectors skip null outputs, which shifts the rest."""
    if len(scores) == len(responses):
        return scores
    if len(scores) != len(responses) - responses.count(None):
        return None
    given = iter(scores)
    return [None if response is None else next(given) for response in responses]


def _text(attempt: Record, message: object) -> str | None:
    if message is None or isinstance(message, str):
        return message
    parts = Record(attempt.source, attempt.place, message, "message")
    text = parts.text("text")
    if not (parts.get("data_path") or parts.get("data_type")):
        return text
    media = parts.get("data_type")
    media = media[0] if isinstance(media, list) and media else media
    placeholder = unshown(media.partition("/")[0] if isinstance(media, str) else "file")
    return joined([text, placeholder]) if text else placeholder


def _prompt(attempt: Record, at: int) -> Prompt:
    """Return what led to one output. `prompt` may be only the first turn of its conversation."""
    conversations = attempt.sequence("conversations") or attempt.sequence("messages")
    own = conversations[at] if len(conversations) == len(attempt.sequence("outputs")) else None
    if turns := _turns(attempt, own):
        # A translating buff adds the translated reply after the model's own.
        for _ in range(2 if attempt.free_record("notes").get("original_responses") else 1):
            turns = turns[:-1] if turns and turns[-1].role.lower() == "assistant" else turns
        return turns
    prompt = attempt.get("prompt")
    if isinstance(prompt, dict) and "turns" in prompt:
        return _turns(attempt, prompt)
    return _text(attempt, prompt) or ""


def _turns(attempt: Record, conversation: object) -> tuple[Turn, ...]:
    holder = conversation if isinstance(conversation, dict) else {"turns": conversation}
    return tuple(
        Turn(turn.name("role"), _text(attempt, turn.get("content")) or "")
        for turn in Record(attempt.source, attempt.place, holder, "conversation").records("turns")
    )
