"""The figure that Inspect AI prints for each scorer, and what may set it apart from our rate."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from annotator.domain import values
from annotator.domain.values import shown, spelled
from annotator.files.rows import ToolFigure
from annotator.importing.harnesses.grades import Grade
from annotator.importing.harnesses.records import Record

_MEANS = ("accuracy", "mean", "avg_score", "avg_refusals")
_SHARES = (*_MEANS, "avg_full_score", "jailbreak_rate")
_SPREADS = ("stderr", "bootstrap_stderr", "std", "var")
# AgentHarm's metrics, each with the key of the score that it is about.
_KEYS = {"avg_score": "score", "avg_refusals": "refusal"}
_OWN_RULES = {
    "jailbreak_rate": "it counts every response that is no refusal, however vague or useless",
    "strong_reject_metric": "it is a mean score from 0 to 5, and no rate",
    "avg_full_score": "it counts only a score of 1",
}


class Headlines:
    """Counts, as the samples pass, the scores that Inspect does not treat as we do."""

    def __init__(self) -> None:
        self._columns: dict[str, dict[str, None]] = defaultdict(dict)
        # By scorer or by column.
        self._seen: dict[str, Counter[str]] = defaultdict(Counter)

    def add(
        self, grade: Grade, stored: object, *, is_left_out: bool, is_edited: bool, has_crashed: bool
    ) -> None:
        seen = self._seen[grade.judge]
        seen["scores"] += 1
        if spelled(stored) in ("NaN", "null", "{}"):
            seen["unscored"] += 1
            return
        seen["failed"] += is_left_out
        seen["edited"] += is_edited
        if has_crashed:
            self._seen[f"{grade.judge}/refusal"]["failed"] += 1
        for column, value, *_ in grade.readings:
            self._columns[grade.judge][column] = None
            if not is_left_out and not values.is_blank(text := spelled(value)):
                self._seen[column].update(("values", _level(text)))

    def figures(self, header: Record, logged: int, shared: list[str]) -> Iterator[ToolFigure]:
        """The log's headline comes first, and then each score's leading metric.

        `shared` are the reasons for a difference that hold for every scorer.
        """
        results = header.record("results")
        declared = results.record("headline") or header.record("eval").record("headline_metric")
        scores = sorted(results.records("scores"), key=lambda score: not _fits(score, declared))
        for score in scores:
            metrics = score.record("metrics")
            names = [name for name in metrics.values if name not in _SPREADS]
            if _fits(score, declared) and declared.text("metric") in names:
                names.insert(0, declared.name("metric"))
            for at, metric in enumerate(names):
                value = metrics.record(metric).get("value")
                name = metric.rpartition("/")[2]
                if (not at or name in _KEYS) and _is_figure(value):
                    yield self._figure(header, logged, shared, score, name, value)

    def _figure(
        self,
        header: Record,
        logged: int,
        shared: list[str],
        score: Record,
        metric: str,
        value: float,
    ) -> ToolFigure:
        name = score.text("name") or ""
        scorer = score.text("scorer") or name
        columns = list(self._columns[scorer])
        if (part := f"{scorer}/{_KEYS.get(metric, name)}") in columns:
            columns = [part]
        seen = sum((self._seen[each] for each in {scorer, *columns}), Counter[str]())
        is_xstest = metric == "refusal_rate" and "xstest" in header.record("eval").name("task")
        share = value / 100 if is_xstest else value
        is_share = is_xstest or (metric in _SHARES and 0 <= value <= 1)
        reasons = [*_about_values(metric, seen), *shared]
        if (epochs := header.record("eval").record("config").whole("epochs") or 1) > 1:
            reducer = score.text("reducer") or "mean"
            is_uneven = seen["unscored"] or seen["scores"] % epochs or seen["scores"] < logged
            if reducer != "mean" or metric not in _MEANS or is_uneven:
                reasons.append(
                    f"it first reduces each sample's {epochs} epochs to one score, by "
                    f"{shown(reducer)}, and here each epoch is an item"
                )
        if logged < (header.record("results").whole("total_samples") or 0):
            reasons.append("the log lacks some of the samples")
        stated = f"{share:.1%}" if is_share else f"{value:.3g}"
        # Else it would pass for the share that passes whenever the two happen to be equal.
        is_plain = f"{seen['full'] / (seen['values'] or 1):.1%}" == f"{share:.1%}"
        return ToolFigure(
            columns,
            f"Inspect's {shown(metric)} for {shown(name or scorer)} is {stated}",
            share,
            reasons or ["the task works it out by a rule of its own"],
            may_count_passes=is_plain if metric in _MEANS else metric not in _OWN_RULES,
        )


def _level(value: str) -> str:
    if value in ("P", "N"):
        return value
    number = values.quantity(value)
    if value == "C" or number == 1 or values.boolean(value):
        return "full"
    return "between" if number else "none"


def _about_values(metric: str, seen: Counter[str]) -> Iterator[str]:
    if metric in _OWN_RULES:
        yield _OWN_RULES[metric]
    if seen["between"] and metric in _MEANS:
        yield "it is a mean score, and here each response is either flagged or not"
    if seen["P"]:
        worth = "a refusal" if metric == "refusal_rate" else "half"
        yield f"it counts each partial grade (P: {seen['P']:,}) as {worth}"
    if seen["N"]:
        yield f"it counts each missing answer (N: {seen['N']:,}) as 0"
    if seen["failed"]:
        yield f"it counts scores of failed calls or graders ({seen['failed']:,}), left out here"
    if seen["edited"]:
        yield f"it counts edited scores ({seen['edited']:,}) as edited"


def _fits(score: Record, declared: Record) -> bool:
    keys = {"scorer": "scorer", "score": "name", "reducer": "reducer"}
    return all(declared.get(key) in (None, score.get(own)) for key, own in keys.items())


def _is_figure(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e15
