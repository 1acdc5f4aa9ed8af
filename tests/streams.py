"""Generated streams, and a short way to push them through an engine."""

import random

import orjson
from hypothesis import strategies as st

from stream_nb.messages import Records
from stream_nb.models.counting.arrays import VARIANTS
from stream_nb.models.counting.model import CountingModel
from stream_nb.runtime import StreamTask
from stream_nb.runtime.text_field_check import TextFieldCheck
from stream_nb.runtime.wiring import open_engine, topic_decoder
from stream_nb.settings import resolve

variants = st.sampled_from(VARIANTS)
texts = st.lists(st.sampled_from([*"abcdefghij", "prize", "lunch", "£"]), max_size=8).map(" ".join)
labels = st.sampled_from(["ham", "spam", "phish"])
ids = st.sampled_from(["m1", "m2", "m3", "m4", 5])
records = st.lists(
    st.fixed_dictionaries({"id": ids, "text": texts}, optional={"label": labels})
    | st.fixed_dictionaries({"id": ids, "text": st.just("prize a")}, optional={"label": labels})
    | st.fixed_dictionaries({"id": ids, "label": labels | st.none()}),
    max_size=40,
)


def wordy(count, seed=0, classes=("ham", "spam")):
    """Labelled messages whose vocabulary keeps growing."""
    pick = random.Random(seed)
    for i in range(count):
        label = pick.choice(classes)
        words = [f"w{int(pick.paretovariate(0.4)):x}" for _ in range(8)]
        hint = f"{label}{pick.randrange(5)}"
        yield {"id": f"m{i}", "text": " ".join([hint, *words]), "label": label}


def late(label, id="7", **more):
    return {"id": id, "label": label, **more}


def lines(documents):
    return b"".join(orjson.dumps(document) + b"\n" for document in documents)


class Stream:
    def __init__(self, store=None, is_new=False, **stated):
        config = resolve(stated)
        self.model = CountingModel(config.model)
        self.engine = open_engine(self.model, config)
        check = TextFieldCheck(config.input, is_new=is_new)
        self.task = StreamTask(self.engine, store, text_field_check=check)
        self.decoder = topic_decoder(config)
        self.store = store
        self.offset = 0
        self.answers = []
        self.errors = []
        self.mistakes = []

    def feed(self, *documents, **columns):
        """`columns` are more of `Records`, such as timestamps or keys."""
        values = [orjson.dumps(d) if isinstance(d, dict) else d for d in documents]
        offsets = range(self.offset, self.offset + len(values))
        self.offset = offsets.stop
        outcome = self.task.process(self.prepare(Records(values, offsets, **columns)))
        self.answers += map(orjson.loads, outcome.answers)
        self.errors += outcome.rejections
        self.outcome = outcome
        self.mistakes += outcome.mistakes.tolist()
        return self

    def prepare(self, records):
        self.task.decoder = self.decoder
        return self.task.prepare(records)

    def feed_in_batches(self, documents, size):
        for start in range(0, len(documents), size):
            self.feed(*documents[start : start + size])
        return self
