"""`serve`: HTTP without Kafka."""

from contextlib import closing
from pathlib import Path

import click

from stream_nb.cli.console import Stop, allow_many_files
from stream_nb.cli.inputs import text_model
from stream_nb.cli.options import with_settings
from stream_nb.http.listener import listen
from stream_nb.settings import (
    DecisionSettings,
    Given,
    HttpSettings,
    InputSettings,
    ModelFileSettings,
    ModelSettings,
    OutputSettings,
    StateSettings,
)


@click.command()
@with_settings(
    ModelFileSettings,
    HttpSettings,
    StateSettings,
    OutputSettings,
    ModelSettings,
    DecisionSettings,
    also={InputSettings: ("text_field", "label_field", "id_field")},
)
def serve(given: Given) -> None:
    """Predict and learn over HTTP, on 127.0.0.1:8080 unless --http says otherwise.

    The model file is never changed. Labels are kept in --state, which by default is a folder
    beside it, PATH.state. With --state alone, it goes on from there, or starts empty.
    """
    if not given.get("model") and not given.get("state"):
        raise click.UsageError("Missing --model or --state.")
    allow_many_files()
    stop = Stop()
    with closing(listen(HttpSettings.pick(given))) as listener:
        from stream_nb.http.server import serving, site_for
        from stream_nb.http.standalone import open_model

        seed, given = text_model(_with_state(given))
        site = site_for(listener, given)
        with (
            open_model(given, seed, site.watcher) as teach,
            site.learner.through(teach),
            serving(site, listener),
        ):
            stop.wait()


def _with_state(given: Given) -> Given:
    from stream_nb.local.checkpoints import holds_state

    if not given.get("model"):
        return given
    model = Path(given["model"])
    if holds_state(model) and Path(given.get("state") or model).resolve() == model.resolve():
        return {**given, "state": str(model), "model": None}
    return {**given, "state": given.get("state") or f"{model}.state"}
