"""Feeding a file to a stream, from where an earlier run stopped."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import xxhash

from stream_nb.errors import StateError
from stream_nb.files.app import LocalApp
from stream_nb.files.reading import Source
from stream_nb.files.recovery import Read
from stream_nb.files.sinks import portable
from stream_nb.messages import Decoder, Records


def answer(
    app: LocalApp, source: Source, batches: Iterable[Records], stopped: Callable[[], bool]
) -> None:
    """Answer and learn the source's `batches`, past those that an earlier run did."""
    decoder, path = Decoder(source.settings), Path(source.name)
    is_stored = source.name != "-" and (path.is_file() or path.is_dir())
    name = portable(path.resolve()) if is_stored else ""
    done, read = app.progress.inputs.get(name, Read()), Read()
    for records, read in _counted(batches, done.records, lambda: app.engine.batch_limit):
        if read.records > done.records:
            app.submit(records, decoder, read=(name, read) if name else None)
        elif read.records == done.records and read.earlier != done.earlier:
            raise _changed(source, done)
        elif read.records == done.records and read.last != done.last:  # It is whole now.
            count = len(records.values)
            app.submit(records.sliced(count - 1, count), decoder, read=(name, read))
    if read.records < done.records and not stopped():
        raise _changed(source, done)


def _counted(
    batches: Iterable[Records], cut: int, limit: Callable[[], int]
) -> Iterator[tuple[Records, Read]]:
    """The batches in parts, one of which ends after `cut` records, and how far each reaches."""
    count, earlier = 0, xxhash.xxh3_64()
    for batch in batches:
        start = 0
        while start < len(batch.values):
            size = cut - count if count < cut else limit()
            records = batch.sliced(start, start + size)
            start, count = start + size, count + len(records.values)
            last = records.values[-1] or b""
            earlier.update(b"".join(filter(None, records.values[:-1])))
            yield records, Read(count, earlier.intdigest(), xxhash.xxh3_64_intdigest(last))
            earlier.update(last)


def _changed(source: Source, done: Read) -> StateError:
    return StateError(
        f"{source.name} no longer starts with the {done.records} records that this --state has "
        "read from it. If it is a new file, give it a new name"
    )
