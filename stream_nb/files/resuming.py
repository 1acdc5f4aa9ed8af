"""Feeding a file to a stream, from where an earlier run stopped."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import xxhash

from stream_nb.errors import StateError
from stream_nb.files.app import LocalApp
from stream_nb.files.reading import Source
from stream_nb.files.recovery import Read
from stream_nb.files.sinks import portable
from stream_nb.messages import Decoder, Records
from stream_nb.models.layout import LEARN, PREDICT


def answer(
    app: LocalApp, source: Source, batches: Iterable[Records], stopped: Callable[[], bool]
) -> None:
    """Answer and learn the source's `batches`, past those that an earlier run did.

    If only the last of those has changed, it was half written then, and is read again.
    """
    decoder, path = Decoder(source.settings), Path(source.name)
    if source.name == "-" or not (path.is_file() or path.is_dir()):
        for records, _ in _counted(batches, 0, app):
            app.submit(records, decoder)
        return
    name, reached = portable(path.resolve()), deque[Read]()
    done = app.progress.inputs.get(name, Read())

    def unread() -> Iterator[Records]:
        read = Read()
        for records, read in _counted(batches, done.records, app):
            if read.records == done.records and read.earlier != done.earlier:
                raise _changed(source, done)
            if read.records >= done.records and read != done:
                reached.append(read)
                count, is_redone = len(records.values), read.records == done.records
                yield records.sliced(count - 1, count) if is_redone else records
        if read.records < done.records and not stopped():
            raise _changed(source, done)

    for records, messages in app.engine.ahead.decode(unread(), decoder):
        app.engine.trial.check(messages, decoder)
        app.submit_messages(messages, records, PREDICT | LEARN, (name, reached.popleft()))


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
