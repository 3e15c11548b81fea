"""Recovers the code and facts of a notice that format 2 kept as a sentence.

This is the one place that reads a sentence. It serves the migration, and validated sets that were
written before format 3. `report/stored_notices.py` defines the codes.
"""

import re
from collections.abc import Mapping
from typing import Any

from sqlite_utils import Database

from annotator.domain.values import listed

Facts = dict[str, Any]

_COUNTS = {"extent", "items", "labels", "held_out", "sampled", "seen"}
_COUNTS |= {"population", "changes", "lost", "sent"}

# Each pattern has the facts that its groups do not give. `<name>` stands for a count.
_DISCLOSURES: dict[str, Facts] = {
    r"removed the (?P<noun>run|rater) (?P<name>.+), with <extent> \w+": {"code": "removal"},
    r"removed the (?P<noun>judge) (?P<name>.+)": {"code": "removal"},
    r"found that the rater (?P<rater>.+) had a second name, and kept only the later of their two "
    r"labels on <items> items?": {"code": "raters_merged"},
    r"had <items> sampled items?(?P<scope>| whose .+) rated again(?: by (?P<rater>.+))?, and the "
    r"new answers decide": {"code": "rated_again", "disputed": False},
    r"had <items> disputed items?(?P<scope>| whose .+) rated again(?: by (?P<rater>.+))?, and the "
    r"new answers decide; agreement is that of the answers before": {
        "code": "rated_again",
        "disputed": True,
    },
    r"corrected, from a file, (?P<fields>(?:the .+) on [\d,]+ items?)": {
        "code": "corrected_from_file"
    },
    r"held out <held_out> of <sampled> sampled items? from tuning, having been shown the answers "
    r"on <seen> of them": {"code": "held_out_after_seeing"},
    r"undid a draw of the sample": {"code": "draw_undone"},
    r"undid an import, which set aside <labels> labels?": {"code": "import_undone"},
    r"undid a re-rating, which set aside <labels> labels?": {"code": "rerating_undone"},
    r"undid the held-out split, .+": {"code": "split_undone", "is_back": False},
    r"brought back the held-out split, .+": {"code": "split_undone", "is_back": True},
}
_CAVEATS: dict[str, Facts] = {
    r"(?P<file>[^:]+) is a sample: its <items> items? stand for <population> in the sender's "
    r"study\. .+": {"code": "only_a_sample"},
    r"The sender added (?P<judges>.+) after seeing labels\. A judge .+": {"code": "fitted_judges"},
    r"The sender's study also has runs with no sampled item: (?P<runs>.+)\.": {
        "code": "runs_not_sent"
    },
    r"On <items> items?, a label came after raters had conferred, .+": {"code": "raters_conferred"},
    r"The sender's report discloses <changes> changes? made .+": {"code": "sender_discloses"},
    r"<lost> of its <sent> rows were removed or changed, .+": {"code": "rows_changed"},
    r"some of its rows were removed or changed, .+": {"code": "rows_changed"},
    r"No row has a weight in the strata (?P<strata>.+)\. Their sizes .+": {"code": "sizes_guessed"},
    r"its weights are used, but it has no .+": {"code": "weights_problem", "problem": "no_design"},
    r"no row has a weight, so .+": {"code": "weights_problem", "problem": "no_weights"},
    r"its items were drawn with unequal .+": {"code": "weights_problem", "problem": "not_used"},
}
_CORRECTED = re.compile(r"(the .+?) on ([\d,]+) items?(?:, | and |\Z)", re.DOTALL)
_OUR_FIELDS = ("the kind", "the category", "the verdict of ")
_MOST_FILES = 20


def disclosure_facts(sentence: str) -> Facts:
    """Return the code and facts of a disclosure."""
    facts = _matched(sentence, _DISCLOSURES) or {"code": "unknown", "text": sentence}
    if "fields" in facts:
        facts["fields"] = [
            {"name": name, "items": _count(items), "is_metadata": not name.startswith(_OUR_FIELDS)}
            for name, items in _CORRECTED.findall(facts["fields"])
        ]
    return facts


def caveat_facts(db: Database, sentence: str) -> Facts:
    """Return the code and facts of a caveat. It begins with the files that it came through."""
    parts = sentence.split(": ", _MOST_FILES)
    for at in range(len(parts)):
        if facts := _matched(": ".join(parts[at:]), _CAVEATS):
            if "judges" in facts:
                facts["judges"] = _judges_in(db, facts["judges"])
            return facts | {"files": parts[:at]}
    return {"code": "unknown", "text": sentence}


def _matched(sentence: str, patterns: Mapping[str, Facts]) -> Facts | None:
    for pattern, facts in patterns.items():
        with_counts = re.sub(r"(?<!\?P)<(\w+)>", r"(?P<\1>\\d[\\d,]{0,20})", pattern)
        if found := re.fullmatch(with_counts, sentence, re.DOTALL):
            groups = found.groupdict().items()
            return facts | {name: _count(v) if name in _COUNTS else v for name, v in groups}
    return None


def _count(digits: str) -> int:
    return int(digits.replace(",", "")[:20] or 0)


def _judges_in(db: Database, text: str) -> list[str]:
    """Split a list of judges. A name may hold a comma, or be quoted and cut short."""
    query = "SELECT name FROM main.judges UNION SELECT name || '@' || version FROM main.judges"
    known = {listed([name]): name for (name,) in db.execute(query)}
    any_name = "|".join([*map(re.escape, sorted(known, key=len, reverse=True)), ".+?"])
    return [known.get(name, name) for name in re.findall(f"({any_name})(?:, |$)", text)]
