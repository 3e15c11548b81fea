"""Reads and writes Parquet, a few rows at a time."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from annotator.files import limits
from annotator.files.images import Image
from annotator.files.rows import InputTable, OutputTable, flat, repeated
from annotator.files.source import Source
from annotator.files.tables import jsonl

_BATCH = 128
_ROW_GROUP, _ROW_GROUP_WITH_IMAGES = 1000, 20


def read(source: Source) -> InputTable | None:
    if not source.magic.startswith(b"PAR1\x15"):
        return None
    return InputTable(source, "parquet", jsonl.rows(source, _records(source)), typed=True)


def _records(source: Source) -> Iterator[tuple[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with source.seekable() as stream:
        packed = source.size()
        try:
            file = pq.ParquetFile(
                stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
            limits.check_width(len(file.schema_arrow))
            if twice := repeated(file.schema_arrow.names):
                raise source.error(f"two columns are named {twice!r}. Rename or remove one.")
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            limits.check_unpacked(sum(group.total_byte_size for group in groups), packed)
            number = unpacked = 0
            for batch in file.iter_batches(_BATCH, use_threads=False):
                # The stated size counts a repeated value once.
                limits.check_unpacked(unpacked := unpacked + batch.nbytes, packed)
                for record in _widened(batch).to_pylist(maps_as_pydicts="strict"):
                    number += 1
                    yield f"row {number}", record
            if number != file.metadata.num_rows:
                raise ValueError(f"it has {number:,} of its {file.metadata.num_rows:,} rows")
        except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            cause = f"this Parquet file is damaged or cut short ({str(error).strip()[:100]})."
            raise source.error(cause) from None


def _widened(batch: Any) -> Any:
    """Widen 32-bit floats by their digits, or 0.7 would be 0.699999988 and miss its threshold."""
    for at, column in enumerate(batch.columns):
        if column.type == "float32":
            batch = batch.set_column(at, batch.schema.names[at], column.cast("str").cast("double"))
    return batch


def write_parquet(table: OutputTable, output: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
    types[Image] = pa.list_(pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    schema = pa.schema([(name, types[table.types.get(name, str)]) for name in table.columns])
    # This tells Hugging Face's datasets to load them as images.
    features = {name: [{"_type": "Image"}] for name, own in table.types.items() if own is Image}
    if features:
        schema = schema.with_metadata({"huggingface": json.dumps({"info": {"features": features}})})

    def cell(name: str, value: Any) -> object:
        return [{"bytes": image.data} for image in value] if name in features else flat(value)

    rows = ({name: cell(name, value) for name, value in row.items()} for row in table.rows)
    with pq.ParquetWriter(output, schema, write_page_checksum=True) as writer:
        while batch := list(islice(rows, _ROW_GROUP_WITH_IMAGES if features else _ROW_GROUP)):
            writer.write_table(pa.Table.from_pylist(batch, schema))
