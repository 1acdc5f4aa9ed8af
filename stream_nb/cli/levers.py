"""The commands for a bad day: `show`, `retract`, `erase` and `swap-model`."""

import logging
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import msgspec

from stream_nb.cli.console import count_of, describe_counts
from stream_nb.cli.options import (
    confirm,
    json_option,
    required,
    state_folder,
    with_settings,
    yes_option,
)
from stream_nb.cli.verdicts import printable
from stream_nb.settings import (
    AppSettings,
    ClusterSettings,
    Config,
    ModelSettings,
    Settings,
    StateSettings,
)

if TYPE_CHECKING:
    from stream_nb.labels.erasure import Erasure
    from stream_nb.labels.retraction import Retraction
    from stream_nb.models.counting.model import CountingModel
    from stream_nb.runtime.replica import GivenLabel, KeptMessage, Replica

log = logging.getLogger(__name__)

_TEXT_SHOWN = 500
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_APP_OR_STATE: dict[type[Settings], tuple[str]] = {AppSettings: ("app",), StateSettings: ("state",)}
_names_a_stream = with_settings(ClusterSettings, also=_APP_OR_STATE)


def _time(value: str) -> int:
    """A time as milliseconds, from ISO 8601 or from how long ago it was."""
    try:
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?)([smhd])", value):
            time = datetime.now().astimezone() - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        else:
            time = datetime.fromisoformat(value)
        return round(1000 * time.timestamp())
    except (ValueError, OverflowError):
        problem = f"{value!r} is neither a time, as 2027-01-31T14:00Z, nor an age, as 90m."
        raise click.BadParameter(problem) from None


class _Stream(NamedTuple):
    """The way to an app or to a state folder."""

    replica: "Callable[[], AbstractContextManager[Replica]]"
    model: "Callable[[], CountingModel]"
    give: Callable[..., None]
    lasting_copies: Callable[[], list[str]]
    outcome: str
    """What to say once a command has been given."""


@click.command()
@click.argument("id")
@click.option("--tenant", metavar="NAME", help="Look only among that tenant's messages.")
@json_option
@with_settings(ClusterSettings, also={**_APP_OR_STATE, ModelSettings: ("embedding",)})
def show(id: str, tenant: str | None, as_json: bool, config: Config) -> None:
    """Show a kept message: its verdict, its labels and who gave them, and today's explanation.

    Name a Kafka app with --bootstrap and --app, or else a --state. Either may be running.
    """
    with _stream(config) as stream, stream.replica() as replica:
        message = replica.show(_as_text(id), _as_text(tenant))
    if message is None:
        raise click.ClickException(f"the window has no message with the id {id!r}")
    if as_json:
        click.echo(msgspec.json.encode(message))
        return
    for title, line in _lines(message):
        click.echo(f"{title:10}{printable(line)}")


@click.command()
@click.option("--reporter", metavar="NAME", help="Only the labels that this reporter gave.")
@click.option("--tenant", metavar="NAME", help="Only the labels of this tenant's messages.")
@click.option(
    "--since", type=_time, metavar="TIME", help="Only from this time on, such as 2027-01-31T14:00Z."
)
@click.option(
    "--until", type=_time, metavar="TIME", help="Only before this time. 90m means 90 minutes ago."
)
@yes_option
@_names_a_stream
def retract(yes: bool, config: Config, **filters: Any) -> None:
    """Take back every label in the window that matches all the options, after asking.

    Name a Kafka app with --bootstrap and --app, or else a --state. Either may be running.
    """
    from stream_nb.labels.retraction import Retraction

    stated = {name: _as_text(value) for name, value in filters.items() if value is not None}
    if not stated or "" in stated.values():
        raise click.UsageError("Name the labels with --reporter, --tenant, --since or --until.")
    with _stream(config) as stream:
        _give(stream, Retraction(**stated), "takes back", "label", yes)


@click.command()
@click.option("--id", "ids", multiple=True, metavar="ID", help="A message's id. Repeatable.")
@click.option(
    "--tenant", metavar="NAME", help="The tenant of those ids or, alone, all its messages."
)
@yes_option
@_names_a_stream
def erase(ids: tuple[str, ...], tenant: str | None, yes: bool, config: Config) -> None:
    """Unlearn messages in the window and remove their text, after asking.

    Name a Kafka app with --bootstrap and --app, or else a --state. Either may be running.
    """
    from stream_nb.labels.erasure import Erasure

    if not (ids or tenant) or "" in (*ids, tenant):
        raise click.UsageError("Name the messages with --id or --tenant.")
    with _stream(config) as stream:
        command = Erasure(tuple(map(_as_text, ids)), _as_text(tenant))
        _give(stream, command, "unlearns and erases", "message", yes)
        for place in stream.lasting_copies():
            click.echo(f"A text may stay {place}.", err=True)


@click.command("swap-model")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@yes_option
@_names_a_stream
def swap_model(file: Path, yes: bool, config: Config) -> None:
    """Go on with the model in FILE, after asking. The position and the window stay.

    Name a Kafka app with --bootstrap and --app, or else a --state. Either may be running.
    """
    from stream_nb.replay import read_model
    from stream_nb.runtime.commands import Swap, successor_of

    state = read_model(file)
    with _stream(config) as stream:
        model = stream.model()
        successor = successor_of(model, state)
        before, after = (describe_counts(each.class_counts) for each in (model, successor))
        click.echo(f"This swaps a model of {before} for one of {after}.", err=True)
        confirm("Go on?", yes=yes)
        stream.give(Swap(1 + secrets.randbits(62)), successor.state())
        log.info("%s", stream.outcome)


def _give(
    stream: _Stream, command: "Retraction | Erasure", verb: str, noun: str, yes: bool
) -> None:
    """Say how much a command would change, ask, and give it."""
    with stream.replica() as replica:
        count = replica.count_affected(command)
    click.echo(f"This {verb} {count_of(count, noun)}.", err=True)
    if count:
        confirm("Go on?", yes=yes)
        stream.give(command)
        log.info("%s", stream.outcome)


@contextmanager
def _stream(config: Config) -> Iterator[_Stream]:
    if not config.cluster.bootstrap:
        folder = state_folder(config)
        from stream_nb.local import commanding as local

        yield _Stream(
            partial(local.open_replica, folder),
            partial(local.model_of, folder),
            partial(local.give, folder),
            local.lasting_copies,
            "Done.",
        )
        return
    required(config, "app")
    from stream_nb.kafka.clients import connect
    from stream_nb.kafka.operations import commanding
    from stream_nb.kafka.topology.app import App

    with App.open(connect(config.cluster), str(config.app.app)) as app:
        outcome = "The running workers will do that now, or else the next one to start."
        yield _Stream(
            partial(commanding.open_replica, app),
            partial(commanding.model_of, app),
            partial(commanding.give, app),
            partial(commanding.lasting_copies, app),
            outcome,
        )


def _as_text(argument: Any) -> Any:
    """An argument may have bytes that are not UTF-8, which no id or name has."""
    return argument.encode(errors="replace").decode() if type(argument) is str else argument


def _lines(message: "KeptMessage") -> Iterator[tuple[str, str]]:
    yield "id", message.id
    yield "text", " ".join((message.text or "").split())[:_TEXT_SHOWN] or "none is kept"
    yield "verdict", message.verdict or "none"
    yield "label", _described(message) if message.time else "none"
    for number, given in enumerate(message.labels if len(message.labels) > 1 else ()):
        yield "" if number else "history", _described(given)
    if (why := message.explanation) and why["label"] is not None:
        yield "today", f"{why['label']}, against {why['runner_up']}"
        for word, weight in why["words"].items():
            yield "", f"{weight:+.2f}  {word}"


def _described(given: "GivenLabel") -> str:
    parts = [given.label or "taken back", f"at {given.time:%Y-%m-%dT%H:%M:%SZ}"]
    parts += [f"by {given.reporter}"] * bool(given.reporter)
    parts += ["trusted"] * given.trusted + ["autolearned"] * given.autolearned
    return ", ".join(parts)
