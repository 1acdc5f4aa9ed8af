"""Feeding a program's own batches to a stream, so that one which comes again is known."""

from dataclasses import replace

import xxhash

from stream_nb.local import objects
from stream_nb.local.objects import Result
from stream_nb.messages import Records
from stream_nb.models.counting.arrays import PREDICT
from stream_nb.runtime import StreamTask
from stream_nb.runtime.answers import as_dicts
from stream_nb.state.progress import Progress


def feed(
    records: Records, position: str | None, task: StreamTask, progress: Progress
) -> list[Result]:
    """Answer and learn a batch, in parts that the engine can take, and note its JSON position."""
    name = _name_of(records, position or f"entry {progress.entry}")
    answer = _answer_again if name == progress.last_batch else _answer
    records = replace(records, source=name)
    results: list[Result] = []
    while (start := len(results)) < len(records.values):
        results += answer(records.sliced(start, start + task.engine.batch_limit), task)
    if position:
        progress.position = position
    if position and results:
        progress.last_batch = name
    return results


def _name_of(records: Records, place: str) -> str:
    """A hash of a batch and its place in the queue, which starts the id of a message without one.

    So such a message has the same id when its batch comes again, and is known as any other is.
    """
    name = xxhash.xxh3_64(place.encode())
    name.update(b"\n".join([b"", *filter(None, records.values)]))
    return name.hexdigest()


def _answer(records: Records, task: StreamTask) -> list[Result]:
    batch = task.prepare(records)
    return objects.results(records, task.process(replace(batch, write=as_dicts)))


def _answer_again(records: Records, task: StreamTask) -> list[Result]:
    """Answer a part of the last batch, and change nothing: its late labels are passed over too."""
    messages = replace(task.decoder.decode(records), late=[])
    batch = task.engine.prepare(records, messages, PREDICT)
    results = objects.results(records, task.engine.process(replace(batch, write=as_dicts)))
    return [result if "error" in result else result | {"status": "repeated"} for result in results]
