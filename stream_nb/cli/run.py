"""`run`: the main job, on Kafka or on files."""

from contextlib import ExitStack, closing, nullcontext
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import progress
from stream_nb.cli.inputs import for_sources
from stream_nb.cli.options import check_outputs, refuse, refuse_table_name, required, with_settings
from stream_nb.cli.process import Stop, allow_many_files
from stream_nb.errors import SettingsError
from stream_nb.http.listener import listen
from stream_nb.settings import (
    AppSettings,
    ClusterSettings,
    Config,
    DecisionSettings,
    HttpSettings,
    InputSettings,
    ModelFileSettings,
    ModelSettings,
    OutputSettings,
    RegistrySettings,
    StateSettings,
    StreamSettings,
)
from stream_nb.settings.records import RECORD_FORMATS
from stream_nb.watchdog import watching

if TYPE_CHECKING:
    from stream_nb.http.app import HttpApp
    from stream_nb.state.packet import Packet

_FOR_FILES = ("errors", "encoding")
_FOR_KAFKA = (
    "app",
    "replace",
    "feedback",
    "route",
    "copy_header",
    "label_header",
    "id_header",
    "id_from_key",
    "source_header",
    "schema_registry",
)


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
    RegistrySettings,
)
def run(config: Config) -> None:
    """Predict and learn, from topic to topic or from file to file.

    With --bootstrap, run it several times with one --app to scale out. --model starts a new app,
    or a new --state, from a trained model. --http serves the live model and a dashboard.
    """
    allow_many_files()
    stop = Stop()
    from stream_nb.local.seeding import read_seed

    seed, config = read_seed(config)
    with watching(), ExitStack() as resources:
        http = _serve(config, resources) if config.http.http else None
        if config.cluster.bootstrap:
            _on_kafka(config, seed, stop, http)
        else:
            _on_files(config.stating(output=config.stream.output or "-"), seed, stop, http)


def _serve(config: Config, resources: ExitStack) -> "HttpApp":
    listener = resources.enter_context(closing(listen(config.http)))
    from stream_nb.http.app import HttpApp
    from stream_nb.http.server import serving

    return resources.enter_context(serving(HttpApp(config, listener)))


def _on_kafka(config: Config, seed: "Packet | None", stop: Stop, http: "HttpApp | None") -> None:
    required(config, "input", "output", "app")
    refuse(config, _FOR_FILES, "is for files, not for Kafka")
    if (config.input.format or "json") not in RECORD_FORMATS:
        raise click.UsageError(f"On Kafka, --format is one of {', '.join(RECORD_FORMATS)}.")
    from stream_nb.kafka.worker import work
    from stream_nb.runtime import Monitor

    with http.learner.by_kafka(config.cluster, str(config.app.app)) if http else nullcontext():
        work(config, seed, http.stats if http else Monitor(), stop)


def _on_files(config: Config, seed: "Packet | None", stop: Stop, http: "HttpApp | None") -> None:
    stream = config.stream
    required(config, "input")
    refuse(config, _FOR_KAFKA, "needs --bootstrap")
    refuse_table_name("--output", stream.output)
    if len(stream.input) > 1:
        raise click.UsageError("Several --input need --bootstrap. On files, give just one.")
    read = (*stream.input, config.model_file.model)
    check_outputs(config, read=read, written=(stream.output, stream.errors))
    from stream_nb.local import resuming
    from stream_nb.local.app import LocalApp
    from stream_nb.local.checkpoints import reading_of
    from stream_nb.runtime import Monitor
    from stream_nb.sources import open_source

    opening = (open_source(path, reading_of(config)) for path in stream.input)
    monitor = http.stats if http else Monitor()
    monitor.awaits_input = True
    for source in stop.until(opening):  # Opening a pipe waits for its first line.
        monitor.awaits_input = False
        if source.settings.text_field and not config.input.text_field:
            source.resources.close()
            # A stream's messages have a fixed form. Its first lines are too few to change that.
            raise SettingsError(
                f"{source.name} has no field text. If its {source.settings.text_field[0]!r} is "
                "the text, name that with --text-field"
            )
        with (
            source,
            LocalApp(for_sources(config, [source]), seed, monitor) as app,
            http.learner.beside(app) if http else nullcontext(),
        ):
            batches = stop.until(source.batches)
            if stream.output != "-":
                batches = progress(batches, source.name, source.progress)
            resuming.answer(app, source, batches, stop.is_set)
