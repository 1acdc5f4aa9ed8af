"""`merge`: add stored models together."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import describe_counts
from stream_nb.cli.options import check_outputs, required, with_settings
from stream_nb.errors import SettingsError
from stream_nb.settings import (
    Given,
    ModelFileSettings,
)

if TYPE_CHECKING:
    pass

log = logging.getLogger(__name__)


@click.command()
@click.argument("paths", nargs=-1, required=True)
@with_settings(ModelFileSettings)
def merge(paths: Sequence[str], given: Given) -> None:
    """Add models together."""
    required(given, "model")
    check_outputs(given, read=(), written=[given["model"]])
    from stream_nb.estimators import classifier

    merged = classifier.load(paths[0])
    for path in paths[1:]:
        try:
            merged.merge(classifier.load(path))
        except SettingsError as error:
            raise SettingsError(f"{path} cannot be added to {paths[0]}: {error}") from None
    classifier.save(merged, given["model"])
    log.info("Wrote %s: %s.", given["model"], describe_counts(merged.class_counts))
