"""The command that prints the curves of benchmarks/scenarios/README.md."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from benchmarks.corpus import read_folder
from benchmarks.markdown import Row, table
from benchmarks.scenarios.catalogue import SCENARIOS, Scenario, measure
from benchmarks.scenarios.ground import Ground, Point

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("folders", nargs=-1, required=True, type=_FOLDER)
@click.option(
    "--only", type=click.Choice(list(SCENARIOS)), multiple=True, help="A scenario to run."
)
@click.option("--corpus", "names", multiple=True, metavar="NAME", help="A corpus to run on.")
@click.option("--seeds", default=3, show_default=True, help="How many cuts of each corpus.")
def main(folders: Sequence[Path], only: Sequence[str], names: Sequence[str], seeds: int) -> None:
    """Run each scenario on each JSON Lines file of the FOLDERS that it applies to.

    A cell has the default model's figure, in bold if it is past its limit, and then multinomial's.
    """
    corpora = [corpus for folder in folders for corpus in read_folder(folder)]
    lenders = [corpus for corpus in corpora if "ham" in corpus.classes]
    cuts = [
        [Ground(corpus, seed, lenders) for seed in range(seeds)]
        for corpus in corpora
        if corpus.name in names or not names
    ]
    for name in only or SCENARIOS:
        scenario = SCENARIOS[name]
        rows = (row for grounds in cuts for row in _rows(scenario, grounds))
        header = ["Curve", *(f"{dose:,}" for dose in scenario.doses)]
        table(f"{name}\n\n{scenario.run.__doc__}", header, rows)


def _rows(scenario: Scenario, grounds: Sequence[Ground]) -> Iterator[Row]:
    if not scenario.applies_to(grounds[0].corpus):
        return
    curves = defaultdict[str, dict[int, str]](dict)
    for point in measure(scenario, grounds):
        curves[point.curve][point.dose] = _cell(point)
    for curve, cells in curves.items():
        yield [f"{grounds[0].name}: {curve}", *map(cells.get, scenario.doses)]


def _cell(point: Point) -> str:
    figure = "warns" if math.isnan(point.figure) else f"{point.figure:.2f}"
    figure = f"**{figure}**" if point.figure > point.limit else figure
    return figure if point.multinomial is None else f"{figure} ({point.multinomial:.2f})"


if __name__ == "__main__":
    main()
