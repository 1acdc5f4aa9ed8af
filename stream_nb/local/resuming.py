"""Feeding a file to a stream, from where an earlier run stopped."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import xxhash

from stream_nb.errors import StateError
from stream_nb.local.app import LocalApp
from stream_nb.local.checkpoints import Read
from stream_nb.local.sinks import portable
from stream_nb.messages import Records
from stream_nb.runtime import BatchPipeline
from stream_nb.serde.decoder import Decoder
from stream_nb.sources import Source


def answer(
    app: LocalApp, source: Source, batches: Iterable[Records], stopped: Callable[[], bool]
) -> None:
    """Answer and learn the source's `batches`, past those that an earlier run did."""
    decoder, path = Decoder(source.settings), Path(source.name)
    replayable = source.name != "-" and (path.is_file() or path.is_dir())
    name = portable(path.resolve()) if replayable else ""
    done = app.progress.inputs.get(name, Read())
    with BatchPipeline() as lane:
        for records, read in _unread(_counted(batches, done.records, app), done, source, stopped):
            batch = app.prepare(records, app.engine.decode(records, decoder))
            submit = partial(app.submit, read=(name, read) if name else None)
            lane.put(submit, batch, wait=not source.is_ready())


def _unread(
    parts: Iterable[tuple[Records, Read]], done: Read, source: Source, stopped: Callable[[], bool]
) -> Iterator[tuple[Records, Read]]:
    """If only the last record that was done has changed, it was half written, and is read again."""
    read = Read()
    for records, read in parts:
        if read.records == done.records and read.earlier != done.earlier:
            raise _changed(source, done)
        if read.records >= done.records and read != done:
            count, is_redone = len(records.values), read.records == done.records
            yield records.sliced(count - 1, count) if is_redone else records, read
    if read.records < done.records and not stopped():
        raise _changed(source, done)


def _counted(batches: Iterable[Records], cut: int, app: LocalApp) -> Iterator[tuple[Records, Read]]:
    """The batches in parts, one of which ends after `cut` records, and how far each reaches."""
    count, earlier = 0, xxhash.xxh3_64()
    for batch in batches:
        start = 0
        while start < len(batch.values):
            size = cut - count if count < cut else app.engine.batch_limit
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
