"""The size of batches, with a clock and a consumer that the test controls."""

from types import SimpleNamespace

import pytest

from stream_nb.kafka.clients import Fetched
from stream_nb.kafka.worker import poll_sizer
from stream_nb.kafka.worker.poll_sizer import BatchBudget, PollSizer

TIMEOUT = 24
MB = 1 << 20


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(poll_sizer, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def batches(clock, seconds_for, count):
    """Yield the size and the time of each batch, where `seconds_for` gives a size's time."""
    budget = BatchBudget(TIMEOUT)
    for _ in range(count):
        size = budget.bytes
        seconds = seconds_for(size)
        clock.now += seconds
        budget.committed(size, seconds)
        yield size, seconds


def test_batches_grow_to_the_full_size_on_a_fast_cluster(clock):
    sizes = [size for size, _ in batches(clock, lambda size: size / (100 * MB), 25)]
    assert sizes[0] == 2 * MB
    assert sizes[-1] == 32 * MB


@pytest.mark.parametrize("rate", [MB, 3 * MB, 10 * MB])
def test_no_batch_times_out_where_a_quota_first_lets_a_burst_through(clock, rate):
    sent = []

    def throttled(size):
        sent.append(size)
        return max((sum(sent) - 10 * rate) / rate - clock.now, 0.01)

    times = [seconds for _, seconds in batches(clock, throttled, 100)]
    assert max(times) < TIMEOUT / 4
    assert sum(sent) / clock.now > 0.9 * rate


def test_slow_work_shrinks_the_batch_at_once(clock):
    times = [seconds for _, seconds in batches(clock, lambda size: 10 * size / MB, 5)]
    assert times[0] == 20
    assert times[1:] == pytest.approx([TIMEOUT / 6] * 4, rel=0.01)


def test_a_slow_round_trip_does_not_shrink_batches_to_nothing(clock):
    assert min(size for size, _ in batches(clock, lambda _: TIMEOUT / 2, 50)) == 64 << 10


def test_polls_shrink_for_large_records_and_grow_again():
    sizes = iter([20 * MB, 20 * MB, 100, 100, 100])
    limits = []

    def poll(limit, _timeout):
        limits.append(limit)
        return [Fetched("input", 0, [0], [None], [bytes(next(sizes))], [0], [None])]

    budget = BatchBudget(TIMEOUT)
    budget.failed()
    sizer = PollSizer(budget)
    for _ in range(5):
        sizer.poll(SimpleNamespace(poll=poll), 1000, 0)
    assert limits == [1, 1, 1, 512, 1000]


@pytest.mark.parametrize(("in_parts", "expected"), [(True, 6), (False, 32)])
def test_only_the_input_is_polled_in_parts(clock, in_parts, expected):
    """The journal is polled once a turn, and has to keep up with every other worker."""

    def poll(limit, _timeout):
        values = [piece] * min(limit, 100)
        return [Fetched("topic", 0, range(len(values)), values, values, [])]

    piece = bytes(MB)
    budget = BatchBudget(TIMEOUT)
    budget.committed(100 * MB, 0.1)
    sizer = PollSizer(budget, in_parts=in_parts)
    sizer.poll(SimpleNamespace(poll=poll), 1000, 0)
    [fetched] = sizer.poll(SimpleNamespace(poll=poll), 1000, 0)
    assert len(fetched.values) == expected
