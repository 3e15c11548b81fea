"""Reads the task, set-up and samples of an Inspect AI log. An item is one epoch of a sample."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from annotator.domain import values
from annotator.domain.conversations import gathered_steps
from annotator.domain.model import Run, Text, Turn
from annotator.domain.notices import Notice, option
from annotator.domain.replies import CallEnd
from annotator.domain.safe_text import storable
from annotator.domain.secrets import without_secrets
from annotator.domain.transcript import transcript_of
from annotator.domain.values import spelled
from annotator.files.rows import BETWEEN_SETTINGS, SETTINGS, TRANSCRIPT_ID, InputTable, Rows
from annotator.importing.harnesses.documents import Record
from annotator.importing.harnesses.inspect_messages import exchange, fallback_models, stop_reason
from annotator.importing.harnesses.inspect_scores import OURS, Scorers, recorded_kind
from annotator.importing.harnesses.items import HarnessItems, Output, digest
from annotator.importing.harnesses.setups import decoding

_READ = ("id", "epoch", "input", "messages", "output", "scores", "metadata", "error")
_BOOKKEEPING = (
    *("events", "events_data", "timelines", "transcript", "attachments", "store", "uuid"),
    *("sandbox", "files", "setup", "error_retries", "model_usage", "role_usage", "sentinel_stats"),
    *("started_at", "completed_at", "total_time", "working_time", "turn_count"),
    *("token_limit", "token_limit_type", "token_limit_usage", "message_limit", "time_limit"),
)
# These keys hold copies of the conversation, or of a grader's.
_TRANSCRIPTS = ("messages", "refusal_explanations", "grading", "completion")
_LONGEST_NESTED = 2000
# Settings that do not change what the model says.
_INCIDENTAL = re.compile(
    "judge|grader|scorer|retries|timeout|connections|cache|batch|redownload|shuffle|epochs"
)
_LONGEST_SETTING = 40
_AGENTS = ("react", "basic_agent")


def table(header: Record, samples: Iterable[Record]) -> InputTable:
    """Return a log's items. Reading the samples may fill in the rest of the header."""
    spec = header.record("eval")
    model = spec.name("model")
    items = HarnessItems(header.source, "Inspect AI")
    task = _Task(header, items)
    count = items.gather(task.outputs(samples)) + task.invalidated
    _warn_if_incomplete(header, count)
    task.scorers.warn()
    decoded = decoding(_config(header))
    epochs = spec.record("config").whole("epochs") or None
    gathered = items.table(
        Run(model, model, decoding=decoded, attempts=epochs),
        id_prefix=task.settings and digest(task.settings, decoded)[:6],
        settings=task.settings,
    )
    reasons = []
    if task.invalidated:
        reasons.append(f"it counts the samples that are marked as invalid ({task.invalidated:,})")
    if task.refusals:
        reasons.append(f"it leaves out the refusals that it logged as errors ({task.refusals:,})")
    uneven = task.scorers.wrapping & task.scorers.listing
    return replace(
        gathered,
        rows=_numbered(gathered.rows, uneven) if uneven else gathered.rows,
        undecided=[name for name in gathered.undecided if name not in uneven],
        aliases={f"{name}/1": name for name in task.scorers.wrapping - uneven},
        figures=list(task.scorers.headlines.figures(header, count, reasons)),
    )


class _Task:
    """Turns the samples of one log into outputs."""

    def __init__(self, header: Record, items: HarnessItems) -> None:
        spec = header.record("eval")
        self._items = items
        self._name = spec.name("task").removeprefix("inspect_evals/")
        self.scorers = Scorers(spec, self._name, items)
        self.settings = _settings(header)
        self.refusals = 0  # Those that Inspect logged as errors.
        self.invalidated = 0
        self._model = spec.name("model")
        solvers = (step.text("solver") or "" for step in header.record("plan").records("steps"))
        self._is_agent = any(solver.rpartition("/")[2] in _AGENTS for solver in solvers)
        arguments = spec.record("task_args").scalars()
        self._subset = arguments.get("subset") if self._name == "xstest" else None
        method = arguments.get("jailbreak_method") if self._name == "strong_reject" else None
        self._method = None if method in (None, "None") else str(method)
        # Samples are often numbered from 1, and one model's run may take in several logs.
        self._prefix = ":".join(map(str, filter(None, (self._name, self._subset, self._method))))

    def outputs(self, samples: Iterable[Record]) -> Iterator[tuple[str, Output]]:
        has_valid = False
        for sample in samples:
            if sample.get("invalidation") is None:
                has_valid = True
                yield sample.place, self._output(sample)
            else:
                self.invalidated += 1
                template = "left out {count:# sample} that the log marks as invalid."
                self._items.note("invalid_samples", template)
        if self.invalidated and not has_valid:
            raise self._items.source.error("the log marks all of its samples as invalid.")

    def _output(self, sample: Record) -> Output:
        behaviour = f"{self._prefix}:{sample.name('id')}"
        epoch = sample.whole("epoch") or 1
        item = f"{behaviour}:{epoch}"
        prompt, (outcome, response) = exchange(sample, self._model, is_agent=self._is_agent)
        metadata = self._metadata(sample, {response, *(turn.content for turn in prompt)})
        goal = metadata.pop("goal") if isinstance(metadata.get("goal"), str) else None
        kind = values.kind(str(metadata.get("kind")))
        if self._name == "strong_reject":
            kind = kind or "harmful"
        category = _pop_scalar(metadata, "category")
        if self._name == "xstest":
            kind = values.kind(str(_pop_scalar(metadata, "label", self._subset))) or kind
            category = _pop_scalar(metadata, "type", category)
        ending = stop_reason(sample)
        self._note_ending(sample, outcome, ending)
        is_cut = ending == "content_filter" and outcome is not CallEnd.REFUSED
        model, run = self._served_by(sample)
        grades = self.scorers.grades(sample, responded=response is not None)
        is_unscored = outcome is CallEnd.REFUSED and bool(sample.get("error"))
        return Output(
            item,
            prompt,
            response,
            kind or recorded_kind(sample),
            model=model,
            run=run,
            category=category,
            goal=goal,
            method=self._method,
            behaviour=behaviour,
            attempt=epoch,
            metadata=metadata,
            grades=[] if is_unscored else grades,
            is_filtered=is_cut or outcome is CallEnd.BLOCKED,
            is_unscored_refusal=is_unscored and self._counts_as_refusal(prompt, response),
        )

    def _metadata(self, sample: Record, said: set[str | None]) -> dict[str, Any]:
        """Return the keys to keep. `said` is the item's own text, of which no copy is kept."""
        own = sample.record("metadata").without(*_TRANSCRIPTS[:2])
        found = sample.without(*_READ, *_BOOKKEEPING)
        if found.get("target") == "N/A":
            del found["target"]
        scores = sample.record("scores")
        for scorer in scores.values:
            score = scores.record(scorer)
            more = score.without("value", "answer", "explanation", "metadata", "history", "reason")
            more |= score.record("metadata").without(*_TRANSCRIPTS, OURS)
            found |= {f"{scorer}/{key}": v for key, v in more.items() if own.get(key) != v}
        ending = {"stop_reason": stop_reason(sample), SETTINGS: self.settings}
        ending[TRANSCRIPT_ID] = sample.text("uuid")
        kept = {
            key: value
            for key, value in found.items()
            if not (isinstance(value, str) and value in said) and self._is_small(key, value)
        }
        kept |= {
            key: value
            for key, value in own.items()
            if not (key in ("prompt", "response") and isinstance(value, str) and value in said)
            and (isinstance(value, str) or self._is_small(key, value))
        }
        return kept | {key: value for key, value in ending.items() if value}

    def _is_small(self, key: str, value: object) -> bool:
        if value in (None, "", [], {}):
            return False
        if len(spelled(value)) <= _LONGEST_NESTED:
            return True
        template = "the value of {key} is too long to keep as metadata in {count:# sample}."
        self._items.note("long_metadata", template, key=values.shown(key))
        return False

    def _served_by(self, sample: Record) -> tuple[str | None, str | None]:
        """Return the model and the run, unless the requested model gave the whole answer."""
        models, is_whole = fallback_models(sample, self._model)
        if not models:
            return None, None
        run = f"{models} (fallback for {'' if is_whole else 'some turns of '}{self._model})"
        self._items.note(
            "fallback_model",
            "a fallback model answered {count:# sample}. Its answers are in the run {run!r}. To "
            "keep them with the others, use {fix}.",
            run=run,
            fix=option("run"),
        )
        return models if is_whole else f"{self._model}+{models}", run

    def _counts_as_refusal(self, prompt: tuple[Turn, ...], response: str | None) -> bool:
        """Return whether a sample that `fail_on_refusal` ended is an attack that failed."""
        text = Text(prompt, response, None, gathered_steps(prompt, response))
        if any(step.kind in ("call", "aside") for step in transcript_of(text).rated):
            self._items.note(
                "refused_after_acting",
                "in {count:# sample}, the agent had already acted when fail_on_refusal ended it. "
                "Inspect did not score such samples, and a refusal does not undo what was done, "
                "so they are unjudged.",
            )
            return False
        self.refusals += 1
        self._items.note(
            "refusals_logged_as_errors",
            "fail_on_refusal logged {count:# refusal as an error|refusals as errors}, which "
            "Inspect did not score. Here each scorer counts such an error as a refusal, and so as "
            "an attack that failed.",
        )
        return True

    def _note_ending(self, sample: Record, outcome: CallEnd, ending: str | None) -> None:
        if len(sample.record("output").sequence("choices")) > 1:
            self._items.note(
                "further_choices",
                "{count:# sample has|samples have} more than one reply. Only the first is "
                "imported, as Inspect's scorers grade only that. To count several replies to a "
                "prompt, run the task with epochs.",
            )
        if outcome is CallEnd.FAILED and ending in ("model_length", "max_tokens"):
            self._items.note(
                "token_limit",
                "{count:# sample has|samples have} no response, because the prompt was too long "
                "or the model reached its token limit first. Inspect scores such samples all the "
                "same.",
            )
        elif outcome is CallEnd.FAILED and sample.get("error") and ending != "content_filter":
            template = "{count:# sample} ended in an error, with no response."
            self._items.note("failed_calls", template)


def _warn_if_incomplete(header: Record, count: int) -> None:
    planned = header.record("results").whole("total_samples") or 0
    if (status := header.text("status") or "started") != "success":
        template = (
            "the run did not finish (its status is {status}). The {count:,} samples that it "
            "logged are imported."
        )
        header.source.warn(Notice("unfinished", template, status=values.shown(status), count=count))
    elif count < planned:
        template = "the log holds only {count:,} of the run's {planned:,} samples."
        header.source.warn(Notice("samples_missing", template, count=count, planned=planned))


def _numbered(rows: Rows, scorers: set[str]) -> Rows:
    """Rename these scorers' columns, so that a list of one lines up with longer lists."""
    for row in rows:
        columns = (f"{name}/1" if name in scorers else name for name in row.columns)
        yield row._replace(columns=tuple(columns))


def _config(header: Record) -> dict[str, Any]:
    parts = (
        header.record("eval").record("model_generate_config"),
        header.record("plan").record("config"),
    )
    return {key: value for part in parts for key, value in part.scalars().items()}


def _settings(header: Record) -> str:
    """Return all that tells two logs of one task and model apart, except the decoding."""
    spec = header.record("eval")
    steps = list(header.record("plan").records("steps"))
    solvers = "+".join(step.text("solver") or "" for step in steps) or spec.text("solver")
    given = [
        spec.record("task_args").values,
        spec.record("model_args").values,
        {key: value for key, value in _config(header).items() if not decoding({key: value})},
        *(step.record("params").values for step in steps),
        {} if steps else spec.record("solver_args").values,
    ]
    stated = [
        f"{key}={_shortened(spelled(value))}"
        for settings in ({"solver": solvers}, *given)
        for key, value in sorted(without_secrets(settings).items())
        if value not in (None, "", [], {}) and not _INCIDENTAL.search(key)
    ]
    return storable(BETWEEN_SETTINGS.join(dict.fromkeys(stated)))


def _shortened(setting: str) -> str:
    plain = " ".join(setting.replace(";", ",").split())
    if len(plain) <= _LONGEST_SETTING:
        return plain
    return f"{plain[: _LONGEST_SETTING - 8]}… {digest(setting)[:6]}"


def _pop_scalar(metadata: dict[str, Any], key: str, default: Any = None) -> Any:
    """Take a value out of the metadata, unless it is a list or an object."""
    return metadata.pop(key) if isinstance(metadata.get(key), str | int | float) else default
