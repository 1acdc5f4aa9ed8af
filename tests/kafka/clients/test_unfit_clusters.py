"""Clusters that cannot carry an app say why at once."""

import pytest

from stream_nb.kafka.clients import Refused, Unavailable
from tests.kafka.broker import Cluster
from tests.kafka.clients.helpers import BOTH, Kafka
from tests.kafka.harness import App

TOO_MANY_REPLICAS = {"transaction.state.log.replication.factor": 3}


def last_words(cluster, client, name, folder):
    """Run a worker that must fail, and return its log."""
    with App(cluster, client, f"{name}-{client}", folder) as app:
        app.send([{"text": "hello"}])
        worker = app.start(client, "--until-end")
        assert worker.wait() == 1
        assert "Traceback" not in worker.log
        return " ".join(worker.log.split())


def test_one_node_that_wants_three_replicas_of_its_transaction_log(java, name, tmp_path):
    with Cluster(1, TOO_MANY_REPLICAS) as cluster:
        for client in BOTH:
            log = last_words(cluster, client, name, tmp_path)
            assert "transaction.state.log.replication.factor=3, but only 1 broker" in log


@pytest.mark.slow
def test_one_node_with_kafkas_own_defaults(java, stack, name):
    cluster = stack.enter_context(
        Cluster(1, TOO_MANY_REPLICAS | {"offsets.topic.replication.factor": 3})
    )
    for client in BOTH:
        kafka = Kafka(stack, cluster.bootstrap, client, name)
        with pytest.raises(Refused, match=r"groups or transactions: it has offsets\.topic"):
            kafka.admin.check_coordinators()
        # Where the check may not look, the wait ends with a hint.
        with pytest.raises(Unavailable, match=r"transaction\.state\.log\.replication\.factor"):
            kafka.producer("-w")


@pytest.mark.slow
def test_a_broker_from_before_topic_ids(java, name, tmp_path):
    with Cluster(version="2.7.2") as cluster:
        for client in BOTH:
            assert "use Kafka 2.8 or newer" in last_words(cluster, client, name, tmp_path)
