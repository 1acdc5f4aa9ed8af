"""`train`'s work: learning from files, mixed message by message."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stream_nb.labels import LabelStore
from stream_nb.labels.files import SharedStore
from stream_nb.local.job import Job, task_for
from stream_nb.local.sinks import errors_sink
from stream_nb.messages import Messages, Problems, Records
from stream_nb.models import loading
from stream_nb.models.counting.arrays import LEARN
from stream_nb.models.protocol import Model
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import Config, StateSettings
from stream_nb.sources import Mix, Source, interleave
from stream_nb.sources.shuffling import Shuffler
from stream_nb.state.files import portable

log = logging.getLogger(__name__)

ShowProgress = Callable[[Iterable[Mix], Callable[[], float | None]], Iterable[Mix]]


def train(sources: Sequence[Source], config: Config, seed: int, show: ShowProgress) -> Model[Any]:
    """Learn the sources as a stream would. Each has its own ids, as a partition has."""
    model = loading.create(config.model)
    decoders = {s.name: s.decoder(config.reading, takes_rows=model.takes_rows) for s in sources}
    shufflers = [Shuffler(source, decoders[source.name], seed) for source in sources]
    sources = [shuffler.source() for shuffler in shufflers]
    with (
        errors_sink(config.stream.errors) as errors,
        _label_store(sources, config.state) as store,
        Job(task_for(model, config, store), LEARN, errors) as job,
    ):
        shared = SharedStore(store) if store and len(sources) > 1 else None
        for mix in show(interleave(sources, seed), sources[0].progress):
            records, messages = _decoded(mix, decoders)
            if shared:
                files = mix.arrange([[s.name] * len(part.offsets) for s, part in mix.parts])
                shared.scope(messages, files)
            job.put(records, messages)
        if shared:
            job.drain()
            for source in reversed(sources):
                if labels := shared.take_labels_for(source.name):
                    job.grant(labels)
    for source, shuffler in zip(sources, shufflers, strict=True):
        if shuffler.has_shuffled:
            log.info("%s is sorted by class, so it was learned in a random order.", source.name)
    return model


@contextmanager
def _label_store(sources: Sequence[Source], settings: StateSettings) -> Iterator[LabelStore | None]:
    """Keeping messages takes time, so there is no store if no record can name another."""
    if any(source.settings.format == "json" or source.settings.id_field for source in sources):
        with TemporaryDirectory(prefix="stream-nb-") as folder:
            yield LabelStore(Path(folder), 0, settings)
    else:
        yield None


def _decoded(mix: Mix, decoders: dict[str, Decoder]) -> tuple[Records, Messages]:
    """A mix's records and their messages, in its order. An error's words name its file."""
    parts = [decoders[source.name].decode(records) for source, records in mix.parts]
    places = mix.order.argsort().tolist()
    errors = Problems()
    late = []
    start = 0
    for (source, _), part in zip(mix.parts, parts, strict=True):
        for i, problem in part.errors.items():
            words = f"{portable(source.name)}: {problem.words}"
            errors[places[start + i]] = problem._replace(words=words)
        late += [places[start + i] for i in part.late]
        start += len(part.ids)
    if len(parts) == 1:
        parts[0].errors = errors
        return mix.parts[0][1], parts[0]
    messages = Messages(
        mix.arrange([part.ids for part in parts]),
        mix.arrange([part.texts for part in parts]),
        mix.arrange([part.labels for part in parts]),
        errors=errors,
        late=sorted(late),
    )
    if parts[0].tenants:
        messages.tenants = mix.arrange([part.tenants or () for part in parts])
    if parts[0].authors:
        messages.authors = mix.arrange([part.authors or () for part in parts])
    values = mix.arrange([records.values for _, records in mix.parts])
    offsets = mix.arrange([records.offsets for _, records in mix.parts])
    return Records(values, offsets), messages
