"""The commands for an app's operator: `status`, `errors` and `delete-app`."""

import logging
from collections import Counter
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import click
import msgspec

from stream_nb.cli.console import count_of, describe_counts
from stream_nb.cli.options import confirm, json_option, required, with_settings, yes_option
from stream_nb.cli.verdicts import printable
from stream_nb.settings import AppSettings, ClusterSettings, Config

if TYPE_CHECKING:
    from stream_nb.kafka.operations.status import Status
    from stream_nb.kafka.topology.app import App

log = logging.getLogger(__name__)


@click.command()
@json_option
@with_settings(ClusterSettings, also={AppSettings: ("app",)})
def status(as_json: bool, config: Config) -> None:
    """Show an app's workers, lag, classes, waiting labels, disputes, errors and topics."""
    from stream_nb.kafka.operations.status import read_status

    with _open(config) as app:
        report = read_status(app)
    if as_json:
        click.echo(msgspec.json.encode(report))
        return
    for title, lines in _sections(report).items():
        for number, line in enumerate(lines or ["none"]):
            click.echo(f"{'' if number else title:16}{line}")


@click.command()
@click.option("--replay", is_flag=True, help="Put the records back on their topics, each once.")
@with_settings(ClusterSettings, also={AppSettings: ("app",)})
def errors(replay: bool, config: Config) -> None:
    """List an app's error records as JSON lines, or replay them."""
    from stream_nb.kafka.operations import error_records

    with _open(config) as app:
        if not replay:
            for record in error_records.read_errors(app):
                click.echo(record.as_json())
            return
        counts = error_records.replay(app)
    log.info("Replayed %s.", count_of(counts.pop(None, 0), "record"))
    for obstacle, count in counts.items():
        log.warning("Passed over %s: %s.", count_of(count, "record"), obstacle)


@click.command("delete-app")
@yes_option
@with_settings(ClusterSettings, also={AppSettings: ("app", "session_timeout")})
def delete_app(yes: bool, config: Config) -> None:
    """Delete an app's own topics and its group, after asking. Stop its workers first.

    The input, feedback and output topics stay, and so do the workers' state folders.
    """
    from stream_nb.kafka.operations import deletion

    with _open(config) as app:
        topics = deletion.own_topics(app)
        app.check_stopped(config.app.session_timeout)
        confirm(
            f"This deletes the model and the kept messages of {app.name}, with its group and "
            f"the topics {', '.join(topics)}. Go on?",
            yes=yes,
        )
        deletion.delete(app, topics)
    log.info("Deleted the app %s. Its workers' state folders still hold text.", app.name)


def _open(config: Config) -> AbstractContextManager["App"]:
    required(config, "bootstrap", "app")
    from stream_nb.kafka.clients import connect
    from stream_nb.kafka.topology.app import App

    return App.open(connect(config.cluster), str(config.app.app))


def _sections(report: "Status") -> dict[str, list[str]]:
    from stream_nb.kafka.topology.app import describe_places

    unread = Counter[str]()
    for (topic, _), count in zip(report.partitions, report.lag_by_partition, strict=True):
        unread[topic] += count
    lag = [f"{count:,} in {topic}" for topic, count in unread.items()]
    if report.feedback:
        lag.append(f"{report.feedback_lag:,} in {report.feedback}")
    disputes = {"reporter": report.disputes.reporters, "tenant": report.disputes.tenants}
    width = max(map(len, report.topics))
    return {
        "app": [report.app],
        "workers": [
            f"{worker.name} on {worker.host}, "
            + describe_places(report.partitions[p] for p in worker.partitions)
            for worker in report.workers
        ],
        "lag": lag,
        "classes": [describe_counts(report.class_counts)],
        "waiting labels": [f"{report.waiting_labels:,}"],
        "disputes": [
            f"{count:,} by the {role} {printable(name)}"
            for role, counts in disputes.items()
            for name, count in counts.items()
        ],
        "bursts": [
            printable(
                f"{burst.complaints:,} complaints since {burst.since:%Y-%m-%dT%H:%MZ} give the "
                f"label {burst.label} to messages like {burst.id}"
                + (f" of the tenant {burst.tenant}" if burst.tenant else "")
            )
            for burst in report.bursts
        ],
        "errors": [f"{count:,} {reason}" for reason, count in report.errors.items()],
        "foreign records": [
            f"{count:,} in {name}" for name, count in report.foreign_records.items()
        ],
        "topics": [
            f"{name:{width}}  {count_of(size.records, 'record')}"
            + ("" if size.bytes is None else f", {count_of(size.bytes, 'byte')}")
            for name, size in report.topics.items()
        ],
    }
