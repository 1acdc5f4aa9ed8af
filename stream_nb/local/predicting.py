"""`predict`'s work: scoring an input with a stored model, which learns nothing."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import structs

from stream_nb.local.job import Deliver, Job, task_for
from stream_nb.local.sinks import errors_sink
from stream_nb.messages import Records
from stream_nb.models.counting.arrays import PREDICT
from stream_nb.models.protocol import Model
from stream_nb.runtime import answers
from stream_nb.settings import Config, InputSettings
from stream_nb.sources import Source


def open_texts(texts: Sequence[str], stated: InputSettings, *, takes_rows: bool) -> Source:
    """A command's arguments as a source. For a tabular model, each is a JSON object."""
    record_format = stated.format or ("json" if takes_rows else "text")
    settings = structs.replace(stated, format=record_format)
    records = Records([*map(os.fsencode, texts)], range(1, len(texts) + 1), source="text")
    return Source(records.source, settings, "", iter([records]), progress=lambda: None)


def predict(
    model: Model[Any], config: Config, source: Source, batches: Iterable[Records], deliver: Deliver
) -> None:
    """Score the source's `batches`, and `deliver` each with its outcome."""
    decoder = source.decoder(config.reading, takes_rows=model.takes_rows)
    size = answers.most_at_once(len(model.classes))
    with (
        errors_sink(config.stream.errors) as errors,
        Job(task_for(model, config), PREDICT, errors, deliver=deliver) as job,
    ):
        for batch in batches:
            for start in range(0, len(batch.values), size):
                records = batch.sliced(start, start + size)
                job.put(records, decoder.decode(records), wait=not source.is_ready())
