"""`predict`: score texts or a file with a stored model."""

import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import progress
from stream_nb.cli.options import check_outputs, required, with_settings
from stream_nb.errors import SettingsError
from stream_nb.settings import (
    Config,
    DecisionSettings,
    InputSettings,
    ModelFileSettings,
    ModelSettings,
    OutputSettings,
    StreamSettings,
)

if TYPE_CHECKING:
    from stream_nb.local.job import Deliver

log = logging.getLogger(__name__)

_DATA_FILE = re.compile(r"[^\s:]+\.(csv|tsv|jsonl?|xlsx|parquet|txt|eml|mbox)(\.\w{2,3})?", re.I)


# --input and --output are no settings here: in a file or a variable, they are meant for `run`.
@click.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("--input", "path", metavar="FILE", help="A file or folder to score.")
@click.option(
    "--output",
    metavar="FILE",
    help="Write the input's columns and the verdicts, as .csv, .tsv, .xlsx, .parquet or .jsonl.",
)
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="Give --output the N likeliest classes."
)
@with_settings(
    ModelFileSettings,
    OutputSettings,
    InputSettings,
    DecisionSettings,
    also={
        ModelSettings: ("alpha", "prior_alpha", "priors", "embedding"),
        StreamSettings: ("errors",),
    },
)
def predict(
    texts: Sequence[str], path: str | None, output: str | None, top: int | None, config: Config
) -> None:
    """Score texts, a file or standard input. Learns nothing."""
    required(config, "model")
    table = None if output in (None, "-") else Path(str(output))
    if texts and path:
        raise click.UsageError("Give either texts or --input, not both.")
    if top and not table:
        raise click.UsageError("--top needs --output FILE. Answers in JSON have every class.")
    if not config.input.format:
        _refuse_file_names(texts)
    model_file = str(config.model_file.model)
    check_outputs(config, read=[model_file, path], written=[table, config.stream.errors])
    from stream_nb.local import predicting
    from stream_nb.local.tables import prediction_table
    from stream_nb.models import loading
    from stream_nb.replay import read_model
    from stream_nb.runtime.wiring import with_saved_settings
    from stream_nb.sources import open_source

    state = read_model(model_file)
    config = with_saved_settings(config, state)
    model = loading.restore(state, config.model)
    with ExitStack() as resources:
        if texts:
            source = predicting.open_texts(texts, config.input, takes_rows=model.takes_rows)
        else:
            if config.model.mail and not config.input.format:
                config = config.stating(format="email")
            source = open_source(path or "-", config.reading, features=model.takes_rows)
            resources.enter_context(source)
        if source.settings.holds_mail and not config.model.mail:
            raise SettingsError(
                f"{source.name} holds mail, but {model_file} takes plain text: train one on mail"
            )
        if path:
            log.info("%s", source.description)
        batches = source.batches
        explains = config.output.explain
        if table:
            ranks = min(top or 1, len(model.classes))
            marks_unsure = "unsure_below" in config.stated
            deliver = resources.enter_context(
                prediction_table(table, source, ranks, marks_unsure=marks_unsure, explains=explains)
            )
            batches = progress(batches, source.name, source.progress)
        else:
            deliver = _printer(explains=explains)
        predicting.predict(model, config, source, batches, deliver)
    if table:
        log.info("Wrote %s.", table)


def _refuse_file_names(texts: Sequence[str]) -> None:
    """A verdict on a file's name would pass for one on its content."""
    for text in texts:
        if os.path.isfile(text) or _DATA_FILE.fullmatch(text):  # noqa: PTH113 (never raises)
            raise click.UsageError(
                f"{text} looks like a file. Score what it holds with --input {text}, "
                "or these very words with --format text."
            )
        if os.path.isdir(text):  # noqa: PTH112
            log.warning("Warning: scoring the word %r. For that folder, use --input.", text)


def _printer(*, explains: bool) -> "Deliver":
    """Prints answers as JSON lines or, if they are explained at a terminal, as bars."""
    from stream_nb.local.sinks import Sink

    write = Sink(None, sys.stdout.buffer).write
    if explains and sys.stdout.isatty():
        from stream_nb.cli import verdicts

        return lambda _, outcome: verdicts.show(outcome.lines)
    return lambda _, outcome: write(outcome.lines)
