"""The commands that write to a cluster: `send` and `label`."""

import logging
from contextlib import closing

import click

from stream_nb.cli.console import count_of, progress
from stream_nb.cli.options import required, with_settings
from stream_nb.errors import StateError
from stream_nb.messages import Author, Messages
from stream_nb.settings import (
    AppSettings,
    ClusterSettings,
    Config,
    InputSettings,
    ModelSettings,
    SendSettings,
)

log = logging.getLogger(__name__)


@click.command()
@click.argument("file")
@with_settings(
    SendSettings,
    ClusterSettings,
    also={
        InputSettings: (
            "format",
            "text_field",
            "label_field",
            "id_field",
            "label_header",
            "reporter_field",
            "trusted_field",
            "encoding",
        ),
        ModelSettings: ("feature_field", "tenant_field", "embedding_field"),
    },
)
def send(file: str, config: Config) -> None:
    """Put a file's messages on a topic, keyed by their ids. Creates the topic if need be."""
    required(config, "bootstrap", "topic")
    from stream_nb.kafka.clients import connect
    from stream_nb.kafka.sending import FileEncoder, room_in
    from stream_nb.kafka.topology.provisioning import create_topic
    from stream_nb.local.sinks import errors_sink
    from stream_nb.sources import open_source

    client = connect(config.cluster)
    topic = str(config.send.topic)
    sent = refused = 0
    with open_source(file, config.reading) as source, errors_sink(None) as errors:
        log.info("%s", source.description)
        with client.admin() as admin:
            if not admin.describe([topic]):
                create_topic(admin, topic, 1, {})
                log.info("Created the topic %s, with one partition.", topic)
            room = room_in(admin, topic)
        encoder = FileEncoder(config.reading, source.settings, room)
        with client.producer(None, timeout=60, batch_bytes=room) as producer:
            for batch in progress(source.batches, f"Sending {file}", source.progress):
                keys, values, headers, rejections = encoder.encode(batch)
                producer.send_many(topic, None, keys, values, headers)
                errors.reject(rejections)
                sent += len(values)
                refused += len(rejections)
            producer.flush()
    log.info("Sent %s to %s.", count_of(sent, "message"), topic)
    if refused:
        raise click.ClickException(f"{refused:,} records, listed above, could not be sent")


@click.command()
@click.argument("id")
@click.argument("label", required=False)
@click.option("--unlearn", is_flag=True, help="Take the message's label back.")
@click.option("--tenant", metavar="NAME", help="Label only that tenant's message.")
@click.option("--reporter", metavar="NAME", help="Who gives the label.")
@click.option(
    "--trusted", is_flag=True, help="Have it believed, and stand against ordinary labels."
)
@with_settings(
    SendSettings,
    ClusterSettings,
    also={
        AppSettings: ("app", "feedback"),
        InputSettings: ("format", "id_field", "label_field", "reporter_field", "trusted_field"),
        ModelSettings: ("tenant_field",),
    },
)
def label(
    id: str,
    label: str | None,
    unlearn: bool,
    tenant: str | None,
    reporter: str | None,
    trusted: bool,
    config: Config,
) -> None:
    """Label an earlier message, by its id.

    The label goes on --topic or --feedback, or else straight to --app.
    """
    required(config, "bootstrap")
    from stream_nb.kafka.clients import connect
    from stream_nb.kafka.sending import LabelSender
    from stream_nb.serde.values import MAX_ID_LENGTH, clean_label, clean_reporter

    if unlearn == bool(clean_label(label or "")):
        raise click.UsageError("Give either a LABEL or --unlearn.")
    if not 0 < len(id) <= MAX_ID_LENGTH:
        raise click.UsageError(f"An ID has from 1 to {MAX_ID_LENGTH} characters.")
    label = None if unlearn else label
    author = Author(clean_reporter(reporter or ""), trusted)
    if topic := config.send.topic or config.app.feedback:
        _label_on_topic(topic, id, label, tenant, author, config)
        return
    required(config, "app")
    with closing(LabelSender(connect(config.cluster), str(config.app.app))) as sender:
        sender.send_messages(Messages([id], [None], [label], tenants=[tenant], authors=[author]))


def _label_on_topic(
    topic: str, id: str, label: str | None, tenant: str | None, author: Author, config: Config
) -> None:
    import orjson

    from stream_nb.kafka.clients import connect

    names = config.input
    if topic != config.app.feedback and (names.format or "json") != "json":
        raise click.UsageError(
            f"On a topic of {names.format}, a label would pass for a message. "
            "In place of --topic, give --feedback or --app."
        )
    record: dict[str, object] = {names.id_field or "id": id, names.label_field or "label": label}
    if tenant:
        required(config, "tenant_field")
        record[str(config.model.tenant_field)] = tenant
    for setting, value in ("reporter_field", author.reporter), ("trusted_field", author.trusted):
        if value:
            required(config, setting)
            record[config.value_of(setting)] = value
    client = connect(config.cluster)
    with client.admin() as admin:
        if not admin.describe([topic]):
            raise StateError(f"the topic {topic} does not exist: check its name")
    with client.producer(None, timeout=30) as producer:
        producer.send(topic, None, orjson.dumps(record), id.encode())
        producer.flush()
