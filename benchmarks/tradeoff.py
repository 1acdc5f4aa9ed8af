"""One picture of speed against errors: `python -m benchmarks.tradeoff --help`."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import click
from matplotlib.figure import Figure

from benchmarks import peers
from benchmarks.accuracy import figures
from benchmarks.accuracy.plot import OUR_COLOUR
from benchmarks.corpus import read_folder
from benchmarks.markdown import hardware, table
from benchmarks.speed.bench import rate
from benchmarks.speed.python import one_pass

Point = tuple[str, float, float]
"""A classifier, its messages a second, and its error in percent."""

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--peers", "recorded", type=_FILE, help="Take the peers' errors from this file.")
@click.option("--plot", "image", type=_FILE, default="tradeoff.png", show_default=True)
@click.option("--seconds", default=0.4, show_default=True, help="For each peer on each corpus.")
def main(folder: Path, recorded: Path | None, image: Path, seconds: float) -> None:
    """Plot speed against errors, as geometric means over FOLDER's corpora of two classes.

    Speed is from raw text to probabilities and an updated model, from Python, on one core.
    bogofilter, which has no library, starts two processes for each message.
    """
    if not (corpora := [corpus for corpus in read_folder(folder) if len(corpus.classes) == 2]):
        raise click.UsageError(f"{folder} has no corpus of two classes.")
    results = figures.compare(corpora, recorded, mail=())
    points: list[Point] = []
    for name, variant in (("stream-nb", "adaptive"), ("stream-nb multinomial", "multinomial")):
        speeds = [one_pass(corpus, variant) for corpus in corpora]
        errors = [figures.ours(corpus, variant=variant)["error_pct"] for corpus in corpora]
        points.append((name, geometric_mean(speeds), geometric_mean(errors)))
    for name, peer in peers.peers_for(corpora[0]).items():
        if all(name in result.peers for result in results):
            speeds = [rate(peer.runs[0](corpus), seconds) for corpus in corpora]
            errors = [result.peers[name]["error_pct"] for result in results]
            points.append((name, geometric_mean(speeds), geometric_mean(errors)))
    print(hardware())
    table("Speed against errors", ["Classifier", "Messages/s", "Error %"], points)
    _draw(points, f"Predict, then learn: geometric means over {len(corpora)} corpora", image)


def _draw(points: Sequence[Point], title: str, path: Path) -> None:
    figure = Figure((8, 4.4), layout="constrained")
    axes = figure.subplots()
    for rank, (name, speed, error) in enumerate(sorted(points, key=lambda point: point[1])):
        colour = OUR_COLOUR if name.startswith("stream-nb") else "#495057"
        axes.scatter(speed, error, 70, colour, zorder=2)
        offset = (0, -16 if rank % 2 else 9)  # Neighbours' names go on opposite sides.
        axes.annotate(
            name, (speed, error), offset, textcoords="offset points", ha="center", c=colour
        )
    axes.set(xscale="log", xlabel="Messages a second (log scale)", ylabel="Errors, %", title=title)
    axes.margins(0.14)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(color="#e9ecef")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    main()
