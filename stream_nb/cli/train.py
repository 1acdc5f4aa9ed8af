"""`train`: learn from files, and write a model."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from typing import get_args

import click

from stream_nb.cli.console import describe_counts, progress
from stream_nb.cli.inputs import for_sources
from stream_nb.cli.options import check_outputs, required, with_settings
from stream_nb.errors import InputError
from stream_nb.messages import lookalikes
from stream_nb.settings import (
    Config,
    DecisionSettings,
    InputSettings,
    ModelFileSettings,
    ModelSettings,
    StreamSettings,
)
from stream_nb.settings.model import TabularVariant

log = logging.getLogger(__name__)


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="Decides how several inputs are mixed, and how one sorted by class is shuffled.",
)
@with_settings(
    ModelFileSettings,
    InputSettings,
    ModelSettings,
    DecisionSettings,
    also={StreamSettings: ("errors",)},
)
def train(files: Sequence[str], seed: int, config: Config) -> None:
    """Learn from files, and write a model."""
    required(config, "model")
    target = str(config.model_file.model)
    check_outputs(config, read=files, written=(target, config.stream.errors))
    from stream_nb.sources import open_source

    takes_rows = config.model.variant in get_args(TabularVariant)
    with ExitStack() as opened:
        sources = [
            opened.enter_context(
                open_source(path, config.reading, features=takes_rows, labelled=True)
            )
            for path in files
        ]
        config = for_sources(config, sources)
        # These are slow to import. Any processes that read mail start up in the meantime.
        from stream_nb.local import training
        from stream_nb.models import loading
        from stream_nb.state import snapshot

        model = training.train(
            sources, config, seed, lambda mixes, share: progress(mixes, "Learning", share)
        )
    if not model.classes:
        raise InputError(
            "found no labelled message that could be learned. Any error records say why; "
            "--text-field and --label-field name the fields"
        )
    if not model.tokens and not takes_rows:
        raise InputError("no labelled message has a word in it; --text-field names the text")
    snapshot.save(target, loading.with_decisions(model.state(), config.decisions))
    for warning in lookalikes(map(str, model.classes)):
        log.warning("Warning: %s.", warning)
    log.info("Wrote %s: %s.", target, describe_counts(model.class_counts))
