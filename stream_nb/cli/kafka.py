"""The commands that write to a cluster: `send` and `label`."""

import logging
from contextlib import closing

import click

from stream_nb.cli.console import progress
from stream_nb.cli.options import required, with_settings
from stream_nb.settings import AppSettings, ClusterSettings, Given, InputSettings, SendSettings

log = logging.getLogger(__name__)


@click.command()
@click.argument("file")
@with_settings(SendSettings, InputSettings, ClusterSettings)
def send(file: str, given: Given) -> None:
    """Put a file's messages on a topic, keyed by their ids. Creates the topic if need be."""
    required(given, "bootstrap", "topic")
    from stream_nb.kafka.clients import connect
    from stream_nb.kafka.sending import as_records, room_in
    from stream_nb.local.sinks import errors_sink
    from stream_nb.sources import open_source

    client = connect(ClusterSettings.pick(given))
    topic, stated = given["topic"], InputSettings.pick(given)
    sent = refused = 0
    with open_source(file, stated) as source, errors_sink(None) as errors:
        log.info("%s", source.description)
        with client.admin() as admin:
            if not admin.describe([topic]):
                admin.create(topic, 1, {})
                log.info("Created the topic %s, with one partition.", topic)
            room = room_in(admin, topic)
        with client.writer(None, timeout=60, batch_bytes=room) as writer:
            for batch in progress(source.batches, f"Sending {file}", source.progress):
                keys, values, headers, rejections = as_records(batch, source.settings, stated, room)
                writer.send_many(topic, None, keys, values, headers)
                errors.reject(rejections)
                sent, refused = sent + len(values), refused + len(rejections)
            writer.flush()
    log.info("Sent %s message%s to %s.", f"{sent:,}", "s" * (sent != 1), topic)
    if refused:
        raise click.ClickException(f"{refused:,} records, listed above, could not be sent")


@click.command()
@click.argument("id")
@click.argument("label", required=False)
@click.option("--unlearn", is_flag=True, help="Take the message's label back.")
@with_settings(
    SendSettings,
    ClusterSettings,
    also={AppSettings: ("app", "feedback"), InputSettings: ("format", "id_field", "label_field")},
)
def label(id: str, label: str | None, unlearn: bool, given: Given) -> None:
    """Label an earlier message, by its id.

    The label goes on --topic or --feedback, or else straight to --app."""
    required(given, "bootstrap")
    import orjson

    from stream_nb.errors import StateError
    from stream_nb.kafka.clients import connect
    from stream_nb.kafka.sending import LabelSender
    from stream_nb.serde.decoder import MAX_ID_LENGTH, clean_label

    if unlearn == bool(clean_label(label or "")):
        raise click.UsageError("Give either a LABEL or --unlearn.")
    if not 0 < len(id) <= MAX_ID_LENGTH:
        raise click.UsageError(f"An ID has from 1 to {MAX_ID_LENGTH} characters.")
    client, label = connect(ClusterSettings.pick(given)), None if unlearn else label
    topic = given.get("topic") or given.get("feedback")
    if topic and topic != given.get("feedback") and given.get("format", "json") != "json":
        raise click.UsageError(
            f"On a topic of {given['format']}, a label would pass for a message. "
            "In place of --topic, give --feedback or --app."
        )
    if not topic:
        required(given, "app")
        with closing(LabelSender(client, given["app"])) as sender:
            sender.send([(id.encode(), orjson.dumps({"id": id, "label": label}))])
        return
    with client.admin() as admin:
        if not admin.describe([topic]):
            raise StateError(f"the topic {topic} does not exist: check its name")
    record = {given.get("id_field") or "id": id, given.get("label_field") or "label": label}
    with client.writer(None, timeout=30) as writer:
        writer.send(topic, None, orjson.dumps(record), id.encode())
        writer.flush()
