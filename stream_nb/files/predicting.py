"""Scoring texts or standard input with a stored model."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing

from stream_nb.container import Packet
from stream_nb.decoding import Decoder
from stream_nb.engine import Engine, answers
from stream_nb.errors import SettingsError
from stream_nb.files.features import each_accepted
from stream_nb.files.sinks import Sink
from stream_nb.messages import Messages, Records
from stream_nb.models.decision import Decider
from stream_nb.models.layout import PREDICT
from stream_nb.models.model import Model
from stream_nb.settings import DecisionSettings, Given, InputSettings

Scorer = Callable[[Messages, Records], bytes]
_AT_ONCE = 2000


def predict(state: Packet, texts: Sequence[str], given: Given) -> Iterator[bytes]:
    """The answers, as JSON lines, a batch at a time."""
    features = bool(state.meta.get("takes_dicts"))
    score = _feature_scorer(state, given) if features else _text_scorer(state, given)
    if state.meta["settings"]["mail"] and not texts:
        given = {"format": "email", **given}
    with ExitStack() as opened:
        errors = opened.enter_context(closing(Sink(given.get("errors"), sys.stderr.buffer)))
        errors.cut()
        if texts:
            settings = InputSettings.pick({"format": "json" if features else "text", **given})
            batches = iter(
                [Records([*map(os.fsencode, texts)], range(1, len(texts) + 1), source="text")]
            )
        else:
            from stream_nb.files.reading import open_source

            stated = InputSettings.pick(given)
            tables = features or bool(stated.text_field)  # Texts to score have commas in them.
            source = open_source("-", stated, features=features, tables=tables)
            settings, batches = opened.enter_context(source).settings, source.batches()
        decoder = Decoder(settings, features)
        for batch in batches:
            for start in range(0, len(batch.values), _AT_ONCE):
                records = batch.sliced(start, start + _AT_ONCE)
                messages = decoder.decode(records)
                yield score(messages, records)
                errors.reject(records.rejections(messages.errors))


def _text_scorer(state: Packet, given: Given) -> Scorer:
    engine = Engine(Model.from_state(state, given), given)
    return lambda messages, records: (
        engine.process(engine.prepare(records, messages, PREDICT)).answers
    )


def _feature_scorer(state: Packet, given: Given) -> Scorer:
    from stream_nb import classifier  # It imports river, which text has no need of.

    if given.get("explain") or given.get("copy_field"):
        raise SettingsError("--explain and --copy-field are for the models that take text")
    model, decider = classifier.restore(state, given), Decider(DecisionSettings.pick(given))
    names = [*map(str, model.classes), None]

    def score(messages: Messages, records: Records) -> bytes:
        def lines(rows: list[int]) -> bytes:
            proba = model.predict_proba_many([messages.texts[i] for i in rows])
            winners, unsure = decider.decide(model.classes, proba)
            ids, labels = [messages.ids[i] for i in rows], [names[i] for i in winners]
            fields = {"id": ids, "label": labels, "proba": proba, "unsure": unsure, "partition": 0}
            return answers.encode(
                fields | {"offset": [records.offsets[i] for i in rows]}, model.classes, proba
            )

        return b"".join(
            done for _, done in each_accepted(lines, [*range(len(messages.ids))], messages)
        )

    return score
