"""`train`: learn from files, and write a model."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import describe_counts, progress
from stream_nb.cli.inputs import for_sources
from stream_nb.cli.options import check_outputs, required, with_settings
from stream_nb.errors import InputError
from stream_nb.messages import lookalikes
from stream_nb.settings import (
    Given,
    InputSettings,
    ModelFileSettings,
    ModelSettings,
    StreamSettings,
    takes_features,
)

if TYPE_CHECKING:
    pass

log = logging.getLogger(__name__)


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="Decides how several inputs are mixed.",
)
@with_settings(ModelFileSettings, InputSettings, ModelSettings, also={StreamSettings: ("errors",)})
def train(files: Sequence[str], seed: int, given: Given) -> None:
    """Learn from files, and write a model."""
    required(given, "model")
    from stream_nb.local import training
    from stream_nb.sources import interleave, open_source
    from stream_nb.state import snapshot

    target = Path(given["model"])
    check_outputs(given, read=files, written=(target, given.get("errors")))
    features = takes_features(given)
    with ExitStack() as opened:
        reading = InputSettings.pick(given)
        sources = [
            opened.enter_context(open_source(path, reading, features=features, labelled=True))
            for path in files
        ]
        mixes = progress(interleave(sources, seed), "Learning", sources[0].progress)
        given = for_sources(given, sources)
        if features:
            state = training.learn_features(mixes, given)
        else:
            state = training.learn_text(mixes, given, [source.name for source in sources])
    if not state.meta["classes"]:
        raise InputError(
            "found no labelled message that could be learned. Any error records say why; "
            "--text-field and --label-field name the fields"
        )
    snapshot.save(target, state)
    for warning in lookalikes(state.meta["classes"]):
        log.warning("Warning: %s.", warning)
    learned = zip(state.meta["classes"], state.arrays["learned"].tolist(), strict=True)
    log.info("Wrote %s: %s.", target, describe_counts(dict(learned)))
