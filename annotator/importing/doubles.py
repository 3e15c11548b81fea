"""Whether a file's new items seem to be in the study already, under another run or other ids."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from sqlite_utils import Database

from annotator.domain.model import DEFAULT_RUN
from annotator.domain.values import shown
from annotator.store import items

_PROBES = 40
# Two models refuse many of the same prompts in the same words, but not nearly all of them.
_NEARLY_ALL = 0.9


def doubles(db: Database, first_new: int, *, is_unnamed: bool) -> Iterator[tuple[str | None, str]]:
    """A warning for each likeness, with the run that the items could be added to instead, if any.

    Runs share ids as a rule, so ids alone count only for items that were given no run.
    """
    end = items.next_item_key(db)
    probes = items.item_names(db, [*range(first_new, end, -(-(end - first_new) // _PROBES))])
    texts = {key: text for key in probes if (text := items.load_text(db, key))}
    holders = defaultdict(set)
    for run, text in items.with_text(db, texts.values(), before=first_new):
        holders[text[:2]].add(run)
    same_id: Counter[tuple[str, str]] = Counter()
    same_text: Counter[tuple[str, str]] = Counter()
    for key, (run, id_) in probes.items():
        older = items.keys_by_run(db, id_).items()
        same_id.update((run, other) for other, at in older if at < first_new)
        same_text.update(
            (run, other) for other in (holders[texts[key][:2]] if key in texts else ())
        )
    tried = Counter(run for run, _ in probes.values())
    for pair in sorted({*same_id, *same_text}, key=lambda pair: (-same_text[pair], pair)):
        run, other = pair
        has_no_run = is_unnamed and run == DEFAULT_RUN
        least = tried[run] * (0.5 if has_no_run else _NEARLY_ALL)
        ids_match, texts_match = same_id[pair] >= least, same_text[pair] >= least
        if ids_match and (texts_match or has_no_run):
            yield other, _under_another_run(run, other, texts_match)
        elif texts_match:
            yield None, _under_other_ids(run, other)


def _under_another_run(run: str, other: str, texts_match: bool) -> str:
    return (
        f"the new items of the run {shown(run)} have the ids{' and texts' * texts_match} of the "
        f"run {shown(other)}. If they are the same responses, they would count twice: import the "
        f"file with --run {shown(other)} instead. `annotator undo` takes an import back."
    )


def _under_other_ids(run: str, other: str) -> str:
    return (
        f"the new items of the run {shown(run)} have texts that the run {shown(other)} has under "
        "other ids. If they are the same responses, they would count twice: import the file with "
        f"those ids and --run {shown(other)} instead. `annotator undo` takes an import back."
    )
