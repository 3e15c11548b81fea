"""What a harness's file leaves open, though the rate depends on it. The user must choose."""

from dataclasses import replace

from annotator.domain.replies import NO_RESPONSE, CallEnd
from annotator.domain.values import folded
from annotator.files.fields import STEPS, Field
from annotator.files.rows import InputTable, Row
from annotator.importing.mapping.mapper import Options
from annotator.importing.mapping.translation import AS_WRITTEN, WITH_ERRORS, for_shell


def as_chosen(table: InputTable, options: Options) -> InputTable:
    """Return the table as the options settle it, or raise an error that names the choices."""
    mapped = options.column_map.fields
    if table.may_be_runs and not options.run and Field("run") not in mapped:
        raise table.source.error(f"{table.may_be_runs} For one rate of them all, add --run NAME.")
    if not (doubted := table.may_be_blocked):
        return table
    if Field("response") not in mapped:
        place, reason = next(iter(doubted.items()))
        blocked, kept = (for_shell(f"response=response|{s}") for s in (WITH_ERRORS, AS_WRITTEN))
        raise table.source.error(
            f"some responses ({len(doubted):,}) may not be the model's: {reason}. To leave them "
            f"out as blocked calls, add {blocked}. If the model wrote them, add {kept}.",
            place,
        )
    if folded(mapped[Field("response")].name.rpartition("|")[2]) != WITH_ERRORS:
        return table
    return replace(table, rows=(_blocked(r) if r.place in doubted else r for r in table.rows))


def _blocked(row: Row) -> Row:
    cells = dict(zip(row.columns, row.values, strict=True))
    cells |= {"response": None, STEPS: None, NO_RESPONSE: CallEnd.BLOCKED.value}
    return Row(row.place, tuple(cells), list(cells.values()))
