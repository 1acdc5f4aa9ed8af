"""Gathers rows on disk, since a table's columns and their types are known only at the end."""

import pickle
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from stream_nb.errors import SettingsError
from stream_nb.local.tables.formats import WRITERS, Batch, OutputTable
from stream_nb.sources import Source
from stream_nb.sources.typed import import_parquet


@contextmanager
def table_writer(
    path: Path, last_columns: list[str], source: Source
) -> Iterator[Callable[[Batch], None]]:
    """Yield a function that adds rows. The file appears whole as the block ends, or not at all.

    The columns are the rows' keys, in the order first seen, and then `last_columns`. The rows
    come from `source`, whose dialect is kept.
    """
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise SettingsError(f"{path}: name the output for its format: {', '.join(WRITERS)}")
    if suffix == ".parquet":
        import_parquet()
    path = path.resolve()
    names: dict[str, Any] = {}
    with TemporaryFile(dir=path.parent) as spool:

        def add(rows: Batch) -> None:
            names.update(dict.fromkeys(chain.from_iterable(rows)))
            pickle.dump(rows, spool)

        def batches() -> Iterator[Batch]:
            spool.seek(0)
            while spool.peek(1):
                yield pickle.load(spool)

        yield add
        columns = [name for name in names if name not in last_columns] + last_columns
        as_text = {*source.columns.get("text", ()), *source.columns.get("label", ()), *last_columns}
        with TemporaryDirectory(dir=path.parent, prefix=".stream-nb-") as folder:
            draft = Path(folder, path.name)
            WRITERS[suffix](draft, OutputTable(columns, batches, source.dialect, as_text))
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
