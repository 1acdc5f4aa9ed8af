"""Makes the golden Kafka app of the newest of `RELEASES`: `python -m tests.golden.make_kafka`.

That release's workers run an app on generated messages, and every committed record of its topics
is saved. The app has tenants, a feature field, autolearned verdicts, a published snapshot, journal
entries after that, labels that wait for their messages, an error record, and relay records that no
worker has read. A file that is committed is never made again.
"""

import base64
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from stream_nb.kafka.clients import connect
from stream_nb.settings import ClusterSettings
from tests.kafka.broker import Cluster
from tests.kafka.golden import app_file
from tests.kafka.harness import FIELD_OPTIONS, PATIENCE, App, Record, stream, with_fields
from tests.kafka.release import NEWEST, release_source

NAME, PARTITIONS = "golden", 2
ROLES = ("in", "labels", "out", "config", "snapshots", "journal", "recent", "relay", "errors")
OPTIONS = ("--feedback", f"{NAME}-labels", "--window-days", 36500, "--alpha", 0.5)
OPTIONS += ("--autolearn", *FIELD_OPTIONS)


def released(app, *arguments):
    """What one of the release's commands prints."""
    command = [sys.executable, "-m", "stream_nb", *arguments, "--app", NAME]
    command += ["--bootstrap", app.bootstrap]
    source = release_source(NEWEST)
    return subprocess.run(command, cwd=source, capture_output=True, check=True).stdout


def run(app):
    source = release_source(NEWEST)
    records = with_fields(stream(40, PARTITIONS))
    app.send(records[:40])
    app.send([{"id": "m0-1", "label": "phish"}], f"{NAME}-labels")
    first = app.start("a", "--until-end", source=source)
    assert first.wait() == 0, first.log

    waiting = [Record({"id": f"awaited-{p}", "label": "spam"}, None, p) for p in range(PARTITIONS)]
    app.send([*records[40:], *waiting, b"{"])
    second = app.start("a", "--snapshot-every", 1000, source=source)
    app.wait(lambda: len(app.answers()) == 40 and app.errors(), "the answers", [second])
    app.wait(lambda: settled(app), "the relay to be read", [second])
    second.kill()
    released(app, "label", "m0-2", "phish")


def settled(app):
    """Whether the journal has stood still for as long as `inspect` takes."""
    before = len(app.read(f"{NAME}-journal"))
    released(app, "inspect")
    return before == len(app.read(f"{NAME}-journal"))


def dump(app, topic, topic_id):
    def edge(partition, spec):
        [offset] = app.admin.list_offsets({TopicPartition(topic, partition): spec}).values()
        return offset.result(PATIENCE).offset

    def text(data):
        return data and base64.b64encode(data).decode()

    partitions = []
    for partition in range(app.partitions(topic)):
        start = edge(partition, OffsetSpec.earliest())
        records = [
            [record.offset, record.timestamp, text(record.key), text(record.value)]
            for record in app.read(topic)
            if record.partition == partition and record.offset >= start
        ]
        end = edge(partition, OffsetSpec.latest())
        partitions.append({"start": start, "end": end, "records": records})
    return {"id": topic_id, "partitions": partitions}


def main():
    with (
        TemporaryDirectory() as folder,
        Cluster() as cluster,
        App(cluster, "librdkafka", NAME, Path(folder), PARTITIONS, OPTIONS) as app,
        connect(ClusterSettings(bootstrap=cluster.bootstrap)).admin() as admin,
    ):
        app.create(f"{NAME}-labels")
        run(app)
        topics = admin.describe(f"{NAME}-{role}" for role in ROLES)
        golden = {
            "inspect": orjson.loads(released(app, "inspect", "--json")),
            "topics": {
                role: dump(app, f"{NAME}-{role}", topics[f"{NAME}-{role}"].id) for role in ROLES
            },
        }
    app_file(NEWEST).write_bytes(orjson.dumps(golden) + b"\n")


if __name__ == "__main__":
    main()
