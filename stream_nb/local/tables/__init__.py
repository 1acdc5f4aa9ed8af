"""Writing rows as a table: CSV, TSV, xlsx, Parquet or JSON Lines, by the file's suffix."""

from stream_nb.local.tables.writer import table_writer

__all__ = ["table_writer"]
