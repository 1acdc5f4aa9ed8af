"""Feeding a file to a stream, from where an earlier run stopped."""

from collections.abc import Callable, Iterable
from pathlib import Path

import xxhash

from stream_nb.errors import StateError
from stream_nb.files.app import LocalApp
from stream_nb.files.reading import Source
from stream_nb.messages import Decoder, Records


def answer(
    app: LocalApp, source: Source, batches: Iterable[Records], stopped: Callable[[], bool]
) -> None:
    """Answer and learn the source's `batches`, past those that an earlier run did."""
    decoder, path = Decoder(source.settings), Path(source.name)
    name = str(path.resolve()) if source.name != "-" and (path.is_file() or path.is_dir()) else ""
    done, expected = app.progress.inputs.get(name, (0, ""))
    count, seen = 0, xxhash.xxh3_64()
    for batch in batches:
        start = 0
        while start < len(batch.values):
            size = done - count if count < done else app.engine.batch_limit
            records = batch.sliced(start, start + size)
            start, count = start + size, count + len(records.values)
            seen.update(b"".join(records.values))  # type: ignore[arg-type]
            if count > done:
                read = (name, (count, seen.hexdigest())) if name else None
                app.submit(records, decoder, read=read)
            elif count == done and seen.hexdigest() != expected:
                raise _changed(source, done)
    if count < done and not stopped():
        raise _changed(source, done)


def _changed(source: Source, done: int) -> StateError:
    return StateError(
        f"{source.name} no longer starts with the {done} records that this --state has read "
        "from it. If it is a new file, give it a new name"
    )
