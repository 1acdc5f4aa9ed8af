"""`run`: the main job, on Kafka or on files."""

from contextlib import ExitStack, closing, nullcontext
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import Stop, allow_many_files, progress
from stream_nb.cli.inputs import for_sources, text_model
from stream_nb.cli.options import check_outputs, required, with_settings
from stream_nb.errors import SettingsError
from stream_nb.http.listener import listen
from stream_nb.settings import (
    AppSettings,
    ClusterSettings,
    DecisionSettings,
    Given,
    HttpSettings,
    InputSettings,
    ModelFileSettings,
    ModelSettings,
    OutputSettings,
    StateSettings,
    StreamSettings,
    flag,
)

if TYPE_CHECKING:
    from stream_nb.http.app import HttpApp
    from stream_nb.state.packet import Packet


@click.command()
@with_settings(
    StreamSettings,
    StateSettings,
    ModelFileSettings,
    AppSettings,
    InputSettings,
    OutputSettings,
    ModelSettings,
    DecisionSettings,
    HttpSettings,
    ClusterSettings,
)
def run(given: Given) -> None:
    """Predict and learn, from topic to topic or from file to file.

    With --bootstrap, run it several times with one --app to scale out. --model starts a new app,
    or a new --state, from a trained model. --http serves the live model and a dashboard.
    """
    allow_many_files()
    stop = Stop()
    seed, given = text_model(given)
    with ExitStack() as resources:
        site = _serve(given, resources) if given.get("http") else None
        if given.get("bootstrap"):
            _on_kafka(given, seed, stop, site)
        else:
            _on_files({"output": "-", **given}, seed, stop, site)


def _serve(given: Given, resources: ExitStack) -> "HttpApp":
    listener = resources.enter_context(closing(listen(HttpSettings.pick(given))))
    from stream_nb.http.server import serving, site_for

    site = site_for(listener, given)
    resources.enter_context(serving(site, listener))
    return site


def _on_kafka(given: Given, seed: "Packet | None", stop: Stop, site: "HttpApp | None") -> None:
    required(given, "input", "output", "app")
    _refuse(given, ("errors", "encoding"), "is for files, not for Kafka")
    from stream_nb.kafka.worker import work
    from stream_nb.runtime import Monitor

    with site.learner.by_kafka(given) if site else nullcontext():
        work(given, seed, site.watcher if site else Monitor(), stop)


def _on_files(given: Given, seed: "Packet | None", stop: Stop, site: "HttpApp | None") -> None:
    required(given, "input")
    _refuse(given, ("app", "feedback", "route", "copy_header", "label_header"), "needs --bootstrap")
    read, written = (given["input"], given.get("model")), (given["output"], given.get("errors"))
    check_outputs(given, read=read, written=written)
    from stream_nb.local import resuming
    from stream_nb.local.app import LocalApp
    from stream_nb.sources import open_source

    opening = (open_source(path, InputSettings.pick(given)) for path in [given["input"]])
    for source in stop.until(opening):  # Opening a pipe waits for its first line.
        if source.settings.text_field and not given.get("text_field"):
            # A stream's messages have a fixed form. Its first lines are too few to change that.
            raise SettingsError(
                f"{source.name} has no field text. If its {source.settings.text_field[0]!r} is "
                "the text, name that with --text-field"
            )
        with (
            source,
            LocalApp(for_sources(given, [source]), seed, site.watcher if site else None) as app,
            site.learner.beside(app) if site else nullcontext(),
        ):
            batches = stop.until(source.batches)
            if given["output"] != "-":
                batches = progress(batches, source.name, source.progress)
            resuming.answer(app, source, batches, stop.is_set)


def _refuse(given: Given, names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if given.get(name):
            raise click.UsageError(f"{flag(name)} {reason}.")
