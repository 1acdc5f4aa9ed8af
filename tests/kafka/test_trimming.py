"""A command reads an app's topics while a worker trims them."""

import pytest

from stream_nb.kafka.clients import connect
from stream_nb.kafka.operations.commanding import open_replica
from stream_nb.kafka.operations.status import read_status
from stream_nb.kafka.topology.app import App as Reader
from stream_nb.settings import ClusterSettings
from tests.kafka.harness import App
from tests.kafka.using import clients, succeed


@pytest.fixture
def trim_once_asked(monkeypatch):
    """Trim a role's topic just after a reader has asked where it starts."""

    def arm(role):
        read_through = Reader.read_through

        def late(reader, asked, partition, start, *rest):
            if asked == role and start == 0:
                reader.admin.trim(reader.topic(role), {partition: 1})
            return read_through(reader, asked, partition, start, *rest)

        monkeypatch.setattr(Reader, "read_through", late)

    return arm


@clients("librdkafka")
def test_a_command_begins_again_if_a_topic_is_trimmed_under_it(
    broker, client, name, tmp_path, trim_once_asked
):
    with App(broker, client, name, tmp_path) as app:
        for id in "old", "new":
            app.send([{"id": id, "text": "lunch", "label": "ham"}])
            app.run()
        for _ in range(2):
            succeed(app, "label", "new", "spam", *app.login)
        cluster = ClusterSettings(bootstrap=app.bootstrap, client=client)
        with Reader.open(connect(cluster), name) as reader:
            trim_once_asked("relay")
            assert read_status(reader).topics[f"{name}-relay"].records == 1
            trim_once_asked("recent")
            with open_replica(reader) as replica:
                assert replica.show("old", None) is None
                assert replica.show("new", None).label == "ham"
