"""`evaluate`: measure models on labelled files."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import progress
from stream_nb.cli.options import check_outputs, json_option, with_settings
from stream_nb.settings import (
    Config,
    DecisionSettings,
    ExperimentSettings,
    InputSettings,
    ModelSettings,
    StateSettings,
    StreamSettings,
)

if TYPE_CHECKING:
    from stream_nb.evaluation import Evaluation, tables

log = logging.getLogger(__name__)

_MOST_CLASSES_IN_A_MATRIX = 8
_CONFUSIONS_SHOWN = 10


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--model",
    "saved",  # Only a flag: the `model` of a shared TOML file must not change what is measured.
    metavar="PATH",
    help="Score this saved model on held-out messages, and teach it nothing.",
)
@json_option
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.html",
    help="Also write a page of curves, tokens and mistakes.",
)
@with_settings(
    ExperimentSettings,
    InputSettings,
    ModelSettings,
    DecisionSettings,
    also={StreamSettings: ("errors",), StateSettings: ("autolearn",)},
)
def evaluate(
    files: Sequence[str], saved: str | None, as_json: bool, report: Path | None, config: Config
) -> None:
    """Test, then train: score each labelled message before learning it."""
    check_outputs(config, read=[*files, saved], written=(report, config.stream.errors))
    from stream_nb.evaluation.experiment import Experiment
    from stream_nb.local.sinks import errors_sink
    from stream_nb.replay import read_model

    state = read_model(saved) if saved else None
    experiment = Experiment(config, state, report=report, saved_name=saved or "")
    with ExitStack() as resources:
        sources = experiment.open(files, resources)
        for source in sources:
            log.info("%s", source.description)
        sources[0].batches = progress(sources[0].batches, "Reading", sources[0].progress)
        errors = resources.enter_context(errors_sink(config.stream.errors))
        evaluation = experiment.run_on_sources(sources, errors.reject)
    if as_json:
        click.echo(json.dumps(evaluation.summary))
    else:
        _show(
            evaluation, advises=bool(saved or config.stated & {"precision", "false_positive_rate"})
        )
    for warning in evaluation.warnings:
        log.warning("Warning: %s.", warning)
    if report:
        log.info("Wrote %s.", report)


def _show(evaluation: "Evaluation", *, advises: bool) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from stream_nb.evaluation import sentences

    # Labels are users' text, and no figure is to be cut to fit a pipe's 80 columns.
    console = Console(markup=False, emoji=False, highlight=False, width=1000)
    positive = f"; the positive one is {evaluation['positive']}" if evaluation["positive"] else ""
    classes = len(evaluation["class_counts"])
    console.print(f"{evaluation['messages']:,} messages, {classes} classes{positive}")
    console.print(*sentences.method(evaluation), sep="\n")
    for subject, ((first, *headings), *rows) in _tables(evaluation, advises=advises):
        columns = (Column(heading, justify="right") for heading in headings)
        table = Table(first, *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in rows:
            table.add_row(*row)
        console.print(f"\nOf {subject}:" if subject else "", table)
    if advises:
        console.print("", *map(str, sentences.advice(evaluation)), sep="\n")


def _tables(
    evaluation: "Evaluation", *, advises: bool
) -> "Iterator[tuple[str | None, tables.Table]]":
    """Each table to print, after what it is of, where that is not plain."""
    from stream_nb.evaluation import tables

    def confusions(answer: str, figures: tables.Figures) -> tables.Table:
        if len(evaluation.names) <= _MOST_CLASSES_IN_A_MATRIX:
            return tables.matrix(f"True \\ {answer}", figures)
        return tables.confusions(evaluation, figures["confusions"][:_CONFUSIONS_SHOWN])

    first = evaluation["model"] if len(evaluation.runs) > 1 else None
    yield None, tables.overview(evaluation)
    if evaluation.shows_verdicts:
        yield None, tables.verdicts(evaluation)
    yield first, tables.by_class(evaluation)
    yield first, confusions("likeliest", evaluation.summary)
    for run, model in zip(evaluation.runs, evaluation["models"], strict=True):
        if run.weighs_costs:
            yield f"the verdicts of {run.name}", confusions("verdict", model["verdicts"])
    if advises:
        yield first, tables.coverage(evaluation)
