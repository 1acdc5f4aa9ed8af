"""`serve`: HTTP without Kafka."""

from contextlib import closing
from pathlib import Path

import click

from stream_nb.cli.options import with_settings
from stream_nb.cli.process import Stop, allow_many_files
from stream_nb.http.listener import listen
from stream_nb.settings import (
    Config,
    DecisionSettings,
    HttpSettings,
    InputSettings,
    ModelFileSettings,
    ModelSettings,
    OutputSettings,
    StateSettings,
)
from stream_nb.watchdog import watching


@click.command()
@with_settings(
    ModelFileSettings,
    HttpSettings,
    StateSettings,
    OutputSettings,
    ModelSettings,
    DecisionSettings,
    also={
        InputSettings: (
            "text_field",
            "label_field",
            "id_field",
            "source_field",
            "reporter_field",
            "trusted_field",
        )
    },
)
def serve(config: Config) -> None:
    """Predict and learn over HTTP, on 127.0.0.1:8080 unless --http says otherwise.

    The model file is never changed. Labels are kept in --state, which by default is a folder
    beside it, PATH.state. With --state alone, it goes on from there, or starts empty.
    """
    if not config.model_file.model and not config.state.state:
        raise click.UsageError("Missing --model or --state.")
    allow_many_files()
    stop = Stop()
    with watching(), closing(listen(config.http)) as listener:
        from stream_nb.http.app import HttpApp
        from stream_nb.http.server import serving
        from stream_nb.http.standalone import ServedModel
        from stream_nb.local.seeding import read_seed

        seed, config = read_seed(_with_state(config))
        app = HttpApp(config, listener)
        with (
            ServedModel(config, seed, app.stats) as model,
            app.learner.through(model.teach),
            serving(app),
        ):
            stop.wait()


def _with_state(config: Config) -> Config:
    """Name the state folder: beside a model file, or the one that --model itself names."""
    from stream_nb.replay import holds_state

    if not config.model_file.model:
        return config
    model = Path(config.model_file.model)
    stated = config.state.state
    if holds_state(model) and Path(stated or model).resolve() == model.resolve():
        return config.stating(state=str(model), model=None)
    return config.stating(state=stated or f"{model}.state")
