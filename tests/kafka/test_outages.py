"""Networks that lose or delay things, and brokers that die."""

import pytest
from confluent_kafka import TopicCollection

from tests.kafka.harness import PATIENCE, App, Brokers, stream
from tests.kafka.proxy import END_TRANSACTION, PRODUCE, Proxy
from tests.kafka.using import clients

RESTART = "Starting again from the last commit"
SHORT_TIMEOUTS = ("--session-timeout", 2)
IMPATIENT = {
    "librdkafka": ["message.timeout.ms=1000"],
    "kafka-python": ["request.timeout.ms=700", "delivery.timeout.ms=1000"],
}


@pytest.fixture(scope="module")
def proxied(java):
    with Proxy() as proxy, Brokers(advertised=[proxy.port, None]) as cluster:
        proxy.broker_port = cluster.ports[0]
        yield proxy, cluster


@pytest.fixture
def proxy(proxied):
    yield proxied[0]
    proxied[0].clear()


@pytest.fixture
def app(proxied, client, name, tmp_path):
    with App(proxied[1], client, name, tmp_path, 2, SHORT_TIMEOUTS) as app:
        yield app


@pytest.fixture(scope="module")
def records():
    return stream(60_000, 2, delay=300)


@clients("kafka-python")
def test_commits_and_batches_that_are_lost_or_late_count_once(app, proxy, records):
    with app.load(records):
        worker = app.start()
        for api, replies, loses, past_the_timeout in [
            (END_TRANSACTION, True, True, False),
            (END_TRANSACTION, True, False, True),
            (PRODUCE, True, True, False),
            (PRODUCE, False, False, True),
        ]:
            app.wait_for_progress(worker)
            restarts = worker.log.count(RESTART)
            assert proxy.trap(api, replies=replies, loses=loses).sprung.wait(PATIENCE)
            if past_the_timeout:
                app.wait_for_log(worker, RESTART, restarts + 1)
            proxy.clear()
        app.wait_for_progress(worker)
    app.check(worker)


@pytest.mark.slow
def test_a_commit_that_arrives_after_the_restart_cannot_end_a_later_transaction(
    app, proxy, records
):
    with app.load(records):
        worker = app.start()
        app.wait_for_progress(worker)
        late = proxy.trap(END_TRANSACTION, replies=False, loses=False)
        assert late.sprung.wait(PATIENCE)
        proxy.trap(None, replies=False, loses=False)
        app.wait_for_log(worker, RESTART)
        app.wait_for_progress(worker)
        late.opened.set()
        app.wait_for_progress(worker)
    app.check(worker)


@clients("librdkafka")
def test_a_batch_that_expires_is_never_committed_as_sent(app, proxy, records):
    """The client gives up on the batch long before the broker would on the transaction."""
    properties = ["transaction.timeout.ms=60000", *IMPATIENT[app.client]]
    with app.load(records):
        worker = app.sabotaged(",".join(properties))
        app.wait_for_progress(worker)
        restarts = worker.log.count(RESTART)
        assert proxy.trap(PRODUCE, replies=False, loses=True).sprung.wait(PATIENCE)
        app.wait_for_log(worker, RESTART, restarts + 1)
        proxy.clear()
        app.wait_for_progress(worker)
    app.check(worker)


@pytest.mark.slow
def test_workers_of_both_clients_outlast_an_outage(proxied, name, tmp_path, records):
    _, cluster = proxied
    with App(cluster, "librdkafka", name, tmp_path, 2, SHORT_TIMEOUTS) as app:
        with app.load(records):
            workers = [app.start("a"), app.start("b", "--client", "kafka-python")]
            for worker in workers:
                app.wait_for_log(worker, "Answering")
            app.wait_for_progress(*workers)
            restarts = [worker.log.count(RESTART) for worker in workers]
            cluster.crash(0)
            try:
                for worker, before in zip(workers, restarts, strict=True):
                    app.wait_for_log(worker, RESTART, before + 2)
            finally:
                cluster.start(0)
            app.wait_for_progress(*workers)
        app.check(*workers)
        app.check_digests(*workers)


@pytest.mark.slow
def test_of_three_brokers_each_dies_in_turn_and_then_all(java, client, name, tmp_path, records):
    """The leader, the group's coordinator and the transactions' are found afresh each time."""
    with Brokers(3) as cluster, App(cluster, client, name, tmp_path, 2) as app:

        def leader(topic):
            found = app.admin.describe_topics(TopicCollection([topic]))[topic].result(PATIENCE)
            return found.partitions[0].leader.id

        def in_sync():
            topics = app.admin.list_topics(timeout=PATIENCE).topics.values()
            return all(len(p.isrs) == 3 for topic in topics for p in topic.partitions.values())

        with app.load(records, 200):
            workers = [app.start("a"), app.start("b")]
            for topic in (f"{name}-journal", "__consumer_offsets", "__transaction_state"):
                app.wait_for_progress(*workers)
                app.wait(in_sync, "all the replicas", workers)
                cluster.crash(node := leader(topic))
                app.wait_for_progress(*workers)
                cluster.start(node)
            cluster.crash(*cluster.brokers)
            cluster.start(*cluster.brokers)
            app.wait_for_progress(*workers)
        app.check(*workers)
        app.check_digests(*workers)
