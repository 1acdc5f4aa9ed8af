"""`pick`: choose rows for a person to label."""

import logging
from collections.abc import Sequence
from pathlib import Path

import click

from stream_nb.cli.console import progress
from stream_nb.cli.options import check_outputs, with_settings
from stream_nb.errors import SettingsError
from stream_nb.settings import (
    Config,
    InputSettings,
    ModelFileSettings,
    ModelSettings,
    StreamSettings,
)

log = logging.getLogger(__name__)

_CLASSES_SUGGESTED = 2


@click.command()
@click.argument("file")
@click.argument("earlier", nargs=-1)
@click.option(
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A new table, as .csv, .tsv, .xlsx, .parquet or .jsonl.",
)
@click.option(
    "--rows",
    type=click.IntRange(1, 10_000),
    default=100,
    show_default=True,
    metavar="N",
    help="How many to pick.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="Decides the random picks, which are made without --model.",
)
@with_settings(
    ModelFileSettings,
    InputSettings,
    also={ModelSettings: ("embedding", "embedding_field"), StreamSettings: ("errors",)},
)
def pick(
    file: str, earlier: Sequence[str], output: Path, rows: int, seed: int, config: Config
) -> None:
    """Write the least sure rows, but for those in EARLIER tables, for a person to label."""
    read = [file, *earlier, config.model_file.model]
    check_outputs(config, read=read, written=[output, config.stream.errors])
    if output.exists():
        raise SettingsError(f"{output} exists, and may hold someone's labels: name a new file")
    from stream_nb.local import picking, predicting
    from stream_nb.local.seeding import read_seed
    from stream_nb.models import loading
    from stream_nb.sources import open_source

    state, config = read_seed(config)
    # A model that knows nothing is equally unsure of all rows, so its picks are random.
    model = loading.restore(state, config.model) if state else loading.create(config.model)
    with open_source(file, config.reading) as source:
        if source.settings.holds_mail or config.model.mail:
            raise SettingsError("pick takes no raw mail: sort mail into folders to label it")
        log.info("%s", source.description)
        seen = picking.texts_in(earlier, config.with_columns(source.columns))
        top = min(_CLASSES_SUGGESTED, len(model.classes))
        with picking.round_table(output, source, size=rows, top=top, seen=seen, seed=seed) as keep:
            batches = progress(source.batches, source.name, source.progress)
            predicting.predict(model, config, source, batches, keep)
