"""The rows of a Parquet file, read in bounded memory.

Parquet can store a value once for any number of rows. So neither a file's size nor the sizes that
it states tell what its rows will take, and its columns are sized up before any row is made.
"""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stream_nb.sources.source import BATCH_BYTES
from stream_nb.sources.tables import SAMPLE_ROWS
from stream_nb.sources.unpacking import CELL_BYTES, Meter, check_expansion, limit_for

_BUFFER_BYTES = 1 << 16


class ParquetTable:
    """An opened file. One that is over the limit for unpacking is refused."""

    def __init__(self, name: str, file: io.BufferedReader) -> None:
        self._name = name
        self._packed_bytes = file.seek(0, io.SEEK_END)
        self._metadata = metadata = pq.read_metadata(file)
        options = {"metadata": metadata, "pre_buffer": False, "buffer_size": _BUFFER_BYTES}
        self._file = pq.ParquetFile(file, **options)
        columns = range(metadata.num_columns)
        self._as_dictionaries = pq.ParquetFile(file, read_dictionary=columns, **options)
        self.names: list[str] = self._file.schema_arrow.names
        self.row_count: int = metadata.num_rows
        self._unpacked_bytes = 0
        self._batch_sizes = [*map(self._batch_size, range(metadata.num_row_groups))]

    def rows(self) -> Iterator[Sequence[Any]]:
        """Each row's cells, as Python's values."""
        batches = (
            batch
            for group, size in enumerate(self._batch_sizes)
            for batch in self._file.iter_batches(size, [group], use_threads=False)
        )
        meter = Meter(self._name, lambda: self._packed_bytes)
        for batch in meter.checked(batches, _batch_bytes):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    def _batch_size(self, group: int) -> int:
        """How many rows of a group to read at once."""
        # Asking for a damaged column's metadata aborts the process. Reading no rows raises instead.
        next(self._file.reader.iter_batches(0, [group]), None)
        columns = range(self._metadata.num_columns)
        return _rows_at_once(sum(self._size_up(group, column) for column in columns))

    def _size_up(self, group: int, column: int) -> float:
        """Count one column of a group against the limit, and return the bytes to expect a row."""
        row_group = self._metadata.row_group(group)
        chunk = row_group.column(column)
        stated = chunk.total_uncompressed_size
        value_bytes = CELL_BYTES + max(0, self._metadata.schema.column(column).length)
        least = max(stated, value_bytes * chunk.num_values)
        self._count(least)
        usual: float = least / max(1, row_group.num_rows)
        if chunk.physical_type != "BYTE_ARRAY":
            return usual
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            return usual + self._unmeasured(stated)
        if chunk.has_dictionary_page:
            return usual + self._count_repeats(group, chunk, _rows_at_once(usual))
        return usual

    def _count_repeats(self, group: int, chunk: Any, batch_size: int) -> float:
        """Count the values that a chunk takes from its dictionary, without copying any.

        Returns the bytes for a row of the heaviest batch.
        """
        most = 0.0
        entries = 0
        batches = self._as_dictionaries.iter_batches(
            batch_size, [group], [chunk.path_in_schema], use_threads=False
        )
        for batch in batches:
            values, *namesakes = _leaves(batch.columns)
            if namesakes or not pa.types.is_dictionary(values.type):  # JSON never comes as one.
                return self._unmeasured(chunk.total_uncompressed_size)
            if 0 < entries < len(values.dictionary):
                break  # The dictionary is full, and the other values are written out.
            entries = len(values.dictionary)
            size = _array_bytes(values)
            self._count(size)
            most = max(most, size / batch.num_rows)
        return most

    def _unmeasured(self, stated: int) -> float:
        """The bytes to expect a row, where values can be measured only once they are read.

        Any one of them may be as long as its whole chunk. The batches are made just small enough
        that even then none would be far over the limit.
        """
        return stated * BATCH_BYTES / limit_for(self._packed_bytes)

    def _count(self, size: int) -> None:
        self._unpacked_bytes += max(0, size)
        check_expansion(self._name, self._unpacked_bytes, self._packed_bytes)


def _rows_at_once(row_bytes: float) -> int:
    return min(SAMPLE_ROWS, 1 + int(BATCH_BYTES / max(1, row_bytes)))


def _batch_bytes(batch: Any) -> int:
    leaves = _leaves(batch.columns)
    return sum(max(_array_bytes(values), CELL_BYTES * len(values)) for values in leaves)


def _array_bytes(values: Any) -> int:
    """What an array's values take, once each has a copy of its own."""
    if pa.types.is_dictionary(values.type):
        lengths = pc.binary_length(values.dictionary).take(values.indices)
        return pc.sum(lengths).as_py() or 0
    return int(values.nbytes)


def _leaves(arrays: Sequence[Any]) -> Iterator[Any]:
    """The arrays of single values that lie within any lists, maps and structs."""
    for array in arrays:
        if isinstance(array, pa.ExtensionArray):
            yield from _leaves([array.storage])
        elif pa.types.is_struct(array.type):
            yield from _leaves(array.flatten())
        elif pa.types.is_nested(array.type):
            yield from _leaves([array.values])
        else:
            yield array
