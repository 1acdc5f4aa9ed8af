"""Scoring texts or standard input with a stored model."""

import logging
import os
from collections.abc import Callable, Hashable, Iterator, Sequence

from stream_nb.errors import SettingsError
from stream_nb.local.sinks import errors_sink
from stream_nb.local.tabular import each_accepted, match_names
from stream_nb.messages import Messages, Records, Rejection, class_key
from stream_nb.models.counting.arrays import PREDICT
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.counting.stored import settings_of
from stream_nb.models.decision import Decider
from stream_nb.runtime import Batch, BatchPipeline, Engine, answers
from stream_nb.serde.decoder import Decoder
from stream_nb.settings import DecisionSettings, Given, InputSettings
from stream_nb.sources import Source, open_source
from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)

Write = Callable[[bytes, list[Rejection]], None]


def predict(
    state: Packet, texts: Sequence[str], given: Given, show: Callable[[bytes], None]
) -> None:
    """`show` is given the answers, as JSON lines, a batch at a time."""
    features = bool(state.meta.get("takes_dicts"))
    if settings_of(state, {}).mail and not texts:
        given = {"format": "email", **given}
    with errors_sink(given.get("errors")) as errors, _source(texts, given, features) as source:

        def write(lines: bytes, rejections: list[Rejection]) -> None:
            show(lines)
            errors.reject(rejections)

        (_score_features if features else _score_texts)(state, given, source, write)


def _source(texts: Sequence[str], given: Given, features: bool) -> Source:
    if texts:
        settings = InputSettings.pick({"format": "json" if features else "text", **given})
        records = Records([*map(os.fsencode, texts)], range(1, len(texts) + 1), source="text")
        return Source(records.source, settings, "", iter([records]), progress=lambda: None)
    return open_source("-", InputSettings.pick(given), features=features)


def _decoded(source: Source, classes: int, *, features: bool) -> Iterator[tuple[Records, Messages]]:
    decoder, size = Decoder(source.settings, features), answers.most_at_once(classes)
    for batch in source.batches:
        for start in range(0, len(batch.values), size):
            records = batch.sliced(start, start + size)
            yield records, decoder.decode(records)


def _score_texts(state: Packet, given: Given, source: Source, write: Write) -> None:
    engine = Engine(CountingModel.from_state(state, given), given)

    def answer(batch: Batch) -> None:
        outcome = engine.process(batch)
        write(outcome.answers, outcome.rejections)

    with BatchPipeline() as lane:
        for records, messages in _decoded(source, len(engine.model.classes), features=False):
            lane.put(answer, engine.prepare(records, messages, PREDICT), wait=not source.is_ready())


def _score_features(state: Packet, given: Given, source: Source, write: Write) -> None:
    from stream_nb.estimators import classifier  # It imports river, which text has no need of.
    from stream_nb.models.tabular.base import TabularModel

    if given.get("explain") or given.get("copy_field"):
        raise SettingsError("--explain and --copy-field are for the models that take text")
    model, decider = classifier.restore(state, given), Decider(DecisionSettings.pick(given))
    _warn_of_strangers(given, model.classes)
    names = [*map(str, model.classes), None]

    def answer(records: Records, messages: Messages) -> None:
        def lines(rows: list[int]) -> bytes:
            proba = model.predict_proba_many([messages.texts[i] for i in rows])
            winners, unsure = decider.decide(model.classes, proba)
            verdicts = answers.Verdicts(model.classes, proba, [names[i] for i in winners], unsure)
            ids, offsets = [messages.ids[i] for i in rows], [records.offsets[i] for i in rows]
            return answers.encode(verdicts, 0, {"id": ids, "offset": offsets})

        if isinstance(model.model, TabularModel):
            match_names(messages, model.model.knows)
        accepted = each_accepted(lines, [*range(len(messages.ids))], messages)
        write(b"".join(accepted), records.rejections(messages.errors))

    for records, messages in _decoded(source, len(model.classes), features=True):
        answer(records, messages)


def _warn_of_strangers(given: Given, classes: Sequence[Hashable]) -> None:
    """A stream may yet meet a class that a setting names, but a stored model will not."""
    settings, known = DecisionSettings.pick(given), {*map(class_key, classes)}
    said = (name for losses in settings.loss.values() for name in losses)
    for name in dict.fromkeys([*settings.threshold, *settings.loss, *said]):
        if class_key(name) not in known:
            log.warning("Warning: the model has no class %r, so its setting does nothing.", name)
