"""The `evaluate` command."""

import json
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import progress
from stream_nb.cli.inputs import for_sources
from stream_nb.cli.options import check_outputs, with_settings
from stream_nb.settings import (
    DecisionSettings,
    ExperimentSettings,
    Given,
    InputSettings,
    ModelSettings,
    StreamSettings,
)

if TYPE_CHECKING:
    from stream_nb.evaluation import Evaluation

log = logging.getLogger(__name__)

_MOST_CONFUSION_CLASSES = 8


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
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
    also={StreamSettings: ("errors",)},
)
def evaluate(files: Sequence[str], as_json: bool, report: Path | None, given: Given) -> None:
    """Test, then train: score each labelled message before learning it."""
    from stream_nb.evaluation.experiment import evaluate_sources, open_sources
    from stream_nb.local.sinks import errors_sink

    check_outputs(given, read=files, written=(report, given.get("errors")))
    with ExitStack() as opened:
        sources = open_sources(files, given, opened)
        given, first = for_sources(given, sources), sources[0]
        first.batches = progress(first.batches, "Evaluating", first.progress)
        errors = opened.enter_context(errors_sink(given.get("errors")))
        evaluation = evaluate_sources(sources, given, report, errors.reject)
    if as_json:
        click.echo(json.dumps(evaluation.summary))
    else:
        _show(evaluation, verdicts=bool(given.get("loss") or given.get("threshold")))
    for warning in evaluation.warnings:
        log.warning("Warning: %s.", warning)
    if report:
        log.info("Wrote %s.", report)


def _show(evaluation: "Evaluation", *, verdicts: bool) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    # Labels are users' text, and no figure is to be cut to fit a pipe's 80 columns.
    console = Console(markup=False, emoji=False, highlight=False, width=1000)
    positive = f"; the positive one is {evaluation['positive']}" * bool(evaluation["positive"])
    console.print(f"{evaluation['messages']:,} messages, {len(evaluation.names)} classes{positive}")
    tables = [evaluation.overview(), evaluation.by_class()]
    if len(evaluation.names) <= _MOST_CONFUSION_CLASSES:
        tables.append(_confusion("True \\ likeliest", evaluation["confusion"]))
        if verdicts:
            tables.append(_confusion("True \\ verdict", evaluation["verdicts"]["confusion"]))
    for (first, *headings), *rows in tables:
        columns = (Column(heading, justify="right") for heading in headings)
        table = Table(first, *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in rows:
            table.add_row(*row)
        console.print("", table)


def _confusion(corner: str, counts: dict[str, dict[str, int]]) -> list[list[str]]:
    names = sorted(counts)
    return [[corner, *names], *([a, *(f"{counts[a][b]:,}" for b in names)] for a in names)]
