"""`predict`: score texts with a stored model."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from stream_nb.cli.inputs import stored_model
from stream_nb.cli.options import check_outputs, required, with_settings
from stream_nb.settings import (
    DecisionSettings,
    Given,
    InputSettings,
    ModelFileSettings,
    ModelSettings,
    OutputSettings,
    StreamSettings,
)

if TYPE_CHECKING:
    pass


@click.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@with_settings(
    ModelFileSettings,
    OutputSettings,
    InputSettings,
    DecisionSettings,
    also={ModelSettings: ("alpha", "prior_alpha", "priors"), StreamSettings: ("errors",)},
)
def predict(texts: Sequence[str], given: Given) -> None:
    """Score texts, or standard input. Learns nothing."""
    required(given, "model")
    check_outputs(given, read=[given["model"]], written=[given.get("errors")])
    from stream_nb.local import predicting
    from stream_nb.local.sinks import Sink

    state, given = stored_model(given)
    if given.get("explain") and sys.stdout.isatty():
        from stream_nb.cli import verdicts

        predicting.predict(state, texts, given, verdicts.show)
    else:
        predicting.predict(state, texts, given, Sink(None, sys.stdout.buffer).write)
