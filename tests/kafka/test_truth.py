"""The independent count itself: it must notice the least error that a counter can have."""

from itertools import product

import numpy as np
import pytest

from stream_nb.models.counting.arrays import FIELDS, GRAIN, PLAIN, TENANT, WEIGHTED, WORDS
from tests.kafka.harness import FIELD_OPTIONS, App, Record, stream, with_fields


def changed(state, **arrays):
    return type(state)(state.meta, state.arrays | arrays)


def nudged(state, cell, amount):
    counts = state.arrays["counts"].copy()
    counts[cell] += amount
    return changed(state, counts=counts)


def test_one_counter_that_is_off_by_a_64th_is_noticed(broker, name, tmp_path):
    copies = [Record({"text": "claim your prize now", "label": "spam"}) for _ in range(100)]
    with App(broker, "librdkafka", name, tmp_path, 2, (*FIELD_OPTIONS, "--autolearn")) as app:
        app.send(with_fields(stream(1000, 2)) + copies)
        worker = app.run()
        app.check(worker)
        truth, state = app.truth(), worker.snapshot()
        keys, tags, counts = (state.arrays[name] for name in ("keys", "tags", "counts"))
        on_trust = state.arrays["autolearned"].sum()
        near_copies = state.arrays["learned"].sum() + on_trust - state.arrays["messages"].sum()
        assert on_trust > 0
        assert near_copies > 0

        is_in_layer = (tags > TENANT) & np.isin(keys ^ tags, keys[tags == WORDS])
        for group in (tags == WORDS, tags == FIELDS, is_in_layer):
            row = np.flatnonzero(group & counts[:, WEIGHTED, 0].astype(bool))[0]
            for plane, sign in product((PLAIN, WEIGHTED), (1, -1)):
                wrong = nudged(state, (row, plane, 0), sign / GRAIN)
                assert truth.mismatch(wrong).startswith("1 counters")
            without = {name: np.delete(state.arrays[name], row, 0) for name in ("keys", "tags")}
            lost = changed(state, counts=np.delete(counts, row, 0), **without)
            assert "counters" in truth.mismatch(lost)
        assert "in no message" in truth.mismatch(changed(state, keys=keys + (tags == WORDS)))
        assert truth.mismatch(state) is None


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "error"), [("multinomial", -1 / GRAIN), ("adaptive", 300)])
def test_without_a_window_only_adaptive_falls_back_to_a_bound(
    broker, name, tmp_path, variant, error
):
    options = ("--window-days", 0, "--variant", variant)
    with App(broker, "librdkafka", name, tmp_path, 1, options) as app:
        app.send(stream(300, late=0))
        worker = app.run()
        app.check(worker)
        state = worker.snapshot()
        row = np.flatnonzero(state.arrays["tags"] == WORDS)[0]
        assert app.truth().mismatch(nudged(state, (row, PLAIN, 0), error)).startswith("1 counters")
