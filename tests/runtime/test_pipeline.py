"""The second thread changes no result, and loses no failure."""

import threading
from itertools import count

import orjson
import pytest

from stream_nb.messages import Records
from stream_nb.runtime import BatchPipeline
from stream_nb.runtime.shares import Scanning
from tests.streams import Stream, wordy


def batches(stream, sizes):
    values, start = [*map(orjson.dumps, wordy(sum(sizes)))], 0
    for size in sizes:
        yield stream.prepare(Records(values[start : start + size], range(start, start + size)))
        start += size


def test_batches_keep_their_order_whichever_thread_takes_them():
    stream, lines, threads, sizes = Stream(), [], set(), [300, 300, 1, 500, 2, 2, 400]

    def process(batch):
        lines.extend(stream.engine.process(batch).answers)
        threads.add(threading.current_thread())

    with BatchPipeline() as lane:
        for batch in batches(stream, sizes):
            lane.put(process, batch, wait=len(batch.records.values) < 10)
    assert [*map(orjson.loads, lines)] == Stream().feed(*wordy(sum(sizes))).answers
    assert len(threads) == 2


@pytest.mark.parametrize("sizes", [[100, 100], [100, 100, 100, 100], [100, 100, 1]])
def test_a_failure_is_raised_and_nothing_is_processed_after_it(sizes):
    stream = Stream()

    def process(batch):
        if batch.records.offsets[0] == 100:
            raise OSError("the disk is full")
        stream.engine.process(batch)

    def run():
        with BatchPipeline() as lane:
            for batch in batches(stream, sizes):
                lane.put(process, batch, wait=len(batch.records.values) < 10)

    with pytest.raises(OSError, match="the disk is full"):
        run()
    assert sum(stream.model.class_counts.values()) == 100


def test_a_share_whose_scan_was_interrupted_is_scanned_again():
    def scan(texts):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return texts

    calls = count()
    scanning = Scanning(list(range(1000)), scan, 400)
    with pytest.raises(KeyboardInterrupt):
        scanning.help()
    assert [text for share in scanning.finish() for text in share] == list(range(1000))


def test_an_action_runs_between_the_batches_that_it_was_put_between():
    stream, order, release = Stream(), [], threading.Event()

    def process(batch):
        stream.engine.process(batch)
        release.wait(30)
        order.append(batch.records.offsets[0])

    first, second = batches(stream, [100, 100])
    with BatchPipeline() as pipeline:
        pipeline.then(lambda: order.append("before"))
        pipeline.put(process, first)
        pipeline.then(lambda: order.append("between"))
        release.set()
        pipeline.put(process, second)
    assert order == ["before", 0, "between", 100]
