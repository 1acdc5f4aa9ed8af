"""Learning from files, mixed message by message."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from stream_nb.labels.blocks import id_keys
from stream_nb.labels.store import LabelStore, LateLabel, now_ms
from stream_nb.local.app import LocalApp
from stream_nb.local.sinks import errors_sink, portable
from stream_nb.local.tabular import each_accepted
from stream_nb.messages import ClassNames, Messages, Records
from stream_nb.models.counting.arrays import LEARN
from stream_nb.runtime import BatchPipeline
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import Given
from stream_nb.sources import Mix
from stream_nb.state.packet import Packet


def learn_text(mixes: Iterable[Mix], given: Given, files: Sequence[str]) -> Packet:
    """As a stream would learn them. Each file has its own ids, as a partition has."""
    late: list[tuple[str, str | int]] = []
    with LocalApp(given) as app, BatchPipeline() as lane:
        for mix in mixes:
            messages, records = _decoded(mix, features=False)
            if len(files) > 1:
                names = mix.arrange([[source.name] * len(own.values) for source, own in mix.parts])
                late += [(names[i], messages.ids[i]) for i in messages.late]
                messages.ids = [*map(_scoped, names, messages.ids)]
            lane.put(app.submit, app.prepare(records, messages, LEARN))
        lane.drain()
        for name in reversed(files if late else ()):
            app.relabel(partial(_relayed, late, name))
    return app.engine.model.state()


def _scoped(file: str, id: str | int) -> str:
    return f"{file!a}{id}"  # Quoted and escaped, since a file's name is any bytes.


def _relayed(late: list[tuple[str, str | int]], to: str, ledger: LabelStore) -> list[LateLabel]:
    """Take the labels that found no message in their own file, but have one in the file `to`."""
    own = id_keys([_scoped(name, id) for name, id in late])
    there = id_keys([_scoped(to, id) for _, id in late])
    found = ledger.find(there)[:, 0] >= 0
    moves = dict(zip(own[found].tolist(), there[found].tolist(), strict=True))
    labels, now = ledger.release(moves), now_ms()
    for label in labels:
        label.key, label.timestamp = moves[label.key], now
    return labels


def learn_features(mixes: Iterable[Mix], given: Given) -> Packet:
    from stream_nb.estimators import classifier  # It imports river, which text has no need of.

    model, names = classifier.create(given), ClassNames()
    with errors_sink(given.get("errors")) as errors:
        for mix in mixes:
            messages, records = _decoded(mix, features=True)
            labels = names.resolve(messages.labels)

            def learn(
                rows: list[int], xs: list[Any] = messages.texts, ys: list[Any] = labels
            ) -> None:
                model.learn_many([xs[i] for i in rows], [ys[i] for i in rows])

            each_accepted(learn, [i for i, label in enumerate(labels) if label], messages)
            errors.reject(records.rejections(messages.errors))
    return model.state()


def _decoded(mix: Mix, *, features: bool) -> tuple[Messages, Records]:
    """A mix's messages, in its order. Where there are several files, an error names its own."""
    records = [part for _, part in mix.parts]
    parts = [Decoder(source.settings, features).decode(part) for source, part in mix.parts]
    places, start = mix.order.argsort().tolist(), 0
    errors, late = dict[int, str](), []
    for part, own in zip(parts, records, strict=True):
        name = portable(own.source)
        errors |= {
            places[start + i]: why._replace(words=f"{name}: {why.words}")
            for i, why in part.errors.items()
        }
        late += [places[start + i] for i in part.late]
        start += len(part.ids)
    messages = Messages(
        mix.arrange([part.ids for part in parts]),
        mix.arrange([part.texts for part in parts]),
        mix.arrange([part.labels for part in parts]),
        mix.arrange([part.json for part in parts]),
        errors,
        sorted(late),
    )
    values, offsets = [own.values for own in records], [own.offsets for own in records]
    return messages, Records(mix.arrange(values), mix.arrange(offsets))
