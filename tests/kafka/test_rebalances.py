"""Several workers: joiners, zombies, empty disks, and the trimming of the journal."""

import shutil
import signal
import time

import numpy as np
import pytest
from confluent_kafka import Producer

from stream_nb.kafka import wire
from stream_nb.kafka.clients import connect
from stream_nb.kafka.recovery import label_cache, published
from stream_nb.kafka.topology import app as apps
from stream_nb.kafka.topology.checkpoint import PartitionCheckpoint, SnapshotHeader
from stream_nb.settings import ClusterSettings
from stream_nb.state.packet import Packet
from tests.kafka.harness import PATIENCE, App, Record, stream
from tests.kafka.using import clients, first_offsets

PARTITIONS = 3
OPEN, TIMED_OUT = 200_000, 3000
"""Timeouts, in ms, that a frozen worker's transaction is within or past when it wakes."""
slow = pytest.mark.slow


@pytest.fixture
def app(broker, client, name, tmp_path):
    with App(broker, client, name, tmp_path, PARTITIONS) as app:
        yield app


@pytest.fixture(scope="module")
def records():
    return stream(40_000, PARTITIONS, delay=300)


def answering(app, *workers):
    """Wait until these workers, and no others, share the partitions and get on with them."""

    def shared():
        lines = [worker.log.rpartition("Answering partitions [")[2] for worker in workers]
        shares = [line.partition("]")[0].split(", ") for line in lines]
        return sorted(p for share in shares for p in share) == [*map(str, range(PARTITIONS))]

    app.wait(shared, "the partitions to be shared out", workers)


def members(app):
    return app.admin.describe_consumer_groups([app.name])[app.name].result(PATIENCE).members


def spring(app, worker):
    worker.signal(signal.SIGUSR1)
    app.wait_for_log(worker, "Sabotage")


def wake(app, worker, number):
    takeovers = worker.log.count("Answering")
    worker.signal(number)
    app.wait_for_log(worker, "Answering", takeovers + 1)


@clients("librdkafka")
def test_one_worker_then_three_then_one_under_load(app, records):
    """The group changes while the second is restoring its labels, and both joiners start empty."""
    with app.load(records):
        first = app.start("a")
        app.wait_for_progress(first)
        second = app.sabotaged("stall after restore 2", "b")
        app.wait_for_log(second, "Sabotage")
        third = app.start("c")
        app.wait(lambda: len(members(app)) == 3, "the third to join", [third])
        second.signal(signal.SIGUSR2)
        answering(app, first, second, third)
        app.wait_for_progress(first, second, third)
        first.kill()
        third.stop()
        answering(app, second)
        app.wait_for_progress(second)
    app.check(second)
    app.check_digests(second)


@clients("librdkafka")
@pytest.mark.parametrize(
    ("step", "timeout"),
    [
        ("after offsets", OPEN),
        pytest.param("before begin", TIMED_OUT, marks=slow),
        pytest.param("after answers", OPEN, marks=slow),
        pytest.param("after answers", TIMED_OUT, marks=slow),
        pytest.param("after offsets", TIMED_OUT, marks=slow),
    ],
)
def test_a_frozen_worker_that_wakes_up_late_does_no_harm(app, records, step, timeout):
    """The peer aborts an open transaction, and does not wait for its timeout."""
    faults = f"freeze {step},transaction.timeout.ms={timeout}"
    if app.client == "librdkafka":  # It refuses to give a record longer than its transaction.
        faults += f",message.timeout.ms={timeout}"
    with app.load(records):
        zombie = app.sabotaged(faults, "a")
        peer = app.start("b")
        answering(app, zombie, peer)
        app.wait_for_progress(zombie, peer)
        spring(app, zombie)
        answering(app, peer)
        app.wait_for_progress(peer)
        wake(app, zombie, signal.SIGCONT)
        answering(app, zombie, peer)
        app.wait_for_progress(zombie, peer)
    app.check(zombie, peer)
    app.check_digests(zombie, peer)


@clients("kafka-python")
def test_a_rebalance_between_two_polls_of_one_transaction_does_no_harm(app):
    app.send(stream(2000, PARTITIONS))
    first = app.sabotaged("stall after poll 1", "a")
    app.wait_for_log(first, "Sabotage")
    second = app.start("b")
    app.wait(lambda: len(members(app)) == 2, "the second to join", [first, second])
    time.sleep(1)  # Two heartbeats, which tell the first of it.
    first.signal(signal.SIGUSR2)
    answering(app, first, second)
    app.check(first, second)
    app.check_digests(first, second)


@slow
def test_a_worker_whose_main_thread_stalls_past_the_poll_interval_does_no_harm(app, records):
    with app.load(records):
        zombie, peer = app.sabotaged("stall after learn", "a"), app.start("b")
        answering(app, zombie, peer)
        app.wait_for_progress(zombie, peer)
        spring(app, zombie)
        answering(app, peer)
        app.wait_for_progress(peer)
        wake(app, zombie, signal.SIGUSR2)
    app.check(zombie, peer)


@clients("kafka-python")
def test_an_empty_disk_waits_for_hidden_commits_and_relabels_what_it_never_saw(app, broker):
    """A zombie's open transaction hides the last owner's commits from the next."""
    records = stream(600, PARTITIONS)
    app.send(records[:300])
    first = app.start("a", "--snapshot-every", 1000)
    app.wait_for_progress(first)
    zombie = Producer({"bootstrap.servers": broker.bootstrap, "transactional.id": app.name + "z"})
    zombie.init_transactions(PATIENCE)
    zombie.begin_transaction()
    for partition in range(PARTITIONS):
        for role in ("journal", "recent"):
            zombie.produce(f"{app.name}-{role}", b"never committed", partition=partition)
    zombie.flush(PATIENCE)
    app.send(records[300:])
    app.wait(lambda: len(app.answers()) == 600, "the answers", [first])
    first.kill()
    app.send([Record({"id": f"m0-{i}", "label": "junk"}, None, i % PARTITIONS) for i in range(600)])

    heir = app.sabotaged("note before wait 10", "b")
    app.wait(lambda: "Sabotage" in heir.log or "Answering" in heir.log, "the takeover", [heir])
    assert "Answering" not in heir.log
    zombie.abort_transaction(PATIENCE)
    app.check(heir)
    assert heir.snapshot().meta["classes"] == ["junk"]


@clients("librdkafka")
def test_joiners_and_laggards_load_the_snapshot_that_the_journal_was_trimmed_behind(app, records):
    """One laggard was away. The other froze in a takeover, and finds the relay trimmed too."""
    app.options = ("--variant", "multinomial")
    with app.load(records):
        away = app.start("a")
        app.wait_for_progress(away)
        away.stop()
        frozen = app.sabotaged("freeze before resume 1", "b")
        app.wait_for_log(frozen, "Sabotage")
        owner = app.start("c")
        seen = away.snapshot().meta["bookmarks"]
        for role in ("journal", "relay"):
            app.wait(
                lambda r=role: all(np.greater(first_offsets(app, r), [own[r] for own in seen])),
                f"the {role} to be trimmed",
                [owner],
            )
        frozen.signal(signal.SIGCONT)
        workers = [frozen, owner, app.start("a"), app.start("empty")]
    app.check(*workers)
    app.check_digests(*workers)


def test_a_stale_publisher_neither_wins_nor_trims_what_the_newest_snapshot_needs(app):
    for role in ("snapshots", "journal", "relay"):
        app.create(f"{app.name}-{role}", 1 if role == "snapshots" else 2)
    app.send([Record(b"entry", partition=i % 2) for i in range(20)], f"{app.name}-journal")
    client = connect(ClusterSettings(bootstrap=app.bootstrap, client=app.client))
    with client.admin() as admin:
        stored = apps.App(app.name, client, admin)

        def publish(*entries):
            checkpoints = [PartitionCheckpoint(entry, journal=entry) for entry in entries]
            filler = np.zeros(wire.PIECE_BYTES, np.uint8)
            published.publish(stored, Packet.of(SnapshotHeader(1, checkpoints), {"x": filler}))
            published.trim_behind(stored, 1)
            newest = published.newest(stored, 1).state.meta["bookmarks"]
            assert first_offsets(app, "journal") == [own["journal"] for own in newest]
            return first_offsets(app, "journal")

        assert publish(5, 5) == [5, 5]
        assert publish(3, 3) == [5, 5]
        assert publish(9, 4) == [5, 5]
        assert publish(9, 6) == [9, 6]
        assert first_offsets(app, "snapshots") == [6]


@clients("kafka-python")
@pytest.mark.parametrize("busy", [True, pytest.param(False, marks=slow)], ids=["busy", "idle"])
def test_of_two_workers_with_one_name_one_stops_and_says_why(app, records, busy):
    app.send(records[:300])
    with app.load(records[300:] if busy else []):
        first = app.start("a")
        app.wait_for_log(first, "Answering")
        (app.folder / "copy").mkdir()
        shutil.copy(first.state / "identity.json", app.folder / "copy")
        both = [first, app.start("copy")]
        stopped = app.wait(lambda: [one for one in both if not one.running], "one to stop")[0]
    assert stopped.wait() == 1
    assert "Give each worker its own --state" in stopped.log
    assert "Traceback" not in stopped.log
    both.remove(stopped)
    app.check(*both)


def test_a_label_cache_that_a_crash_left_half_deleted_is_not_trusted(tmp_path, monkeypatch):
    def crash(_):
        raise KeyboardInterrupt

    (tmp_path / "head").touch()
    monkeypatch.setattr(shutil, "rmtree", crash)
    with pytest.raises(KeyboardInterrupt):
        label_cache.discard(tmp_path)
    assert not (tmp_path / "head").exists()
