"""Writing predictions as a table: CSV, TSV, xlsx, Parquet or JSON Lines, by the file's suffix."""

from stream_nb.local.tables.predictions import prediction_table

__all__ = ["prediction_table"]
