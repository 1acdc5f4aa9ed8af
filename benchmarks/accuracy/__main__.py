from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean

import click
import orjson

from benchmarks.accuracy import figures, plot, teaching
from benchmarks.accuracy.figures import METRICS, Result
from benchmarks.corpus import Corpus, read_folder
from benchmarks.markdown import Cell, Row, show, table

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--peers", type=_FILE, help="Take the peers' figures from this file, to save time.")
@click.option("--record", type=_FILE, help="Write the peers' figures, for a later --peers.")
@click.option("--plot", "image", type=_FILE, default="accuracy.png", show_default=True)
@click.option("--seeds", default=10, show_default=True, help="Runs of each way of teaching.")
@click.option("--half-life", type=int, multiple=True, help="Also try forgetting at this pace.")
@click.option("--mail", multiple=True, metavar="CORPUS", help="Also try decoding this one as mail.")
def main(
    folder: Path,
    peers: Path | None,
    record: Path | None,
    image: Path,
    seeds: int,
    half_life: Sequence[int],
    mail: Sequence[str],
) -> None:
    """Run stream-nb and its peers on each JSON Lines file of FOLDER."""
    if not (corpora := read_folder(folder)):
        raise click.UsageError(f"{folder} has no JSON Lines files.")
    results = figures.compare(corpora, peers)
    if record:
        rows = ({"corpus": result.corpus.name, "peers": result.peers} for result in results)
        record.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))
    plot.draw(results, image)

    spam = [result for result in results if len(result.corpus.classes) == 2]
    for title, group in (("Two classes", spam), ("More classes", results[len(spam) :])):
        if group:
            _against_peers(title, group)
    if spam and seeds:
        _against_multinomial([result.corpus for result in spam], seeds)
    if half_life:
        header = ["Corpus", "Off", *(f"{messages:,}" for messages in half_life)]
        table("Error % by half-life", header, _forgetting(results, half_life))
    for result in results:
        if result.corpus.name in mail:
            ways = {"As text": result.ours, "As mail": figures.ours(result.corpus, mail=True)}
            found = ([way, *map(own.get, METRICS)] for way, own in ways.items())
            table(result.corpus.name, ["Read", *METRICS.values()], found)


def _against_peers(title: str, results: Sequence[Result]) -> None:
    metrics = [metric for metric in METRICS if metric in results[0].ours]
    header, means = ["Corpus"], list[Cell](["Geometric mean"])
    for metric in metrics:
        header += [METRICS[metric], "Best peer", "Times lower"]
        means += [None, None, figures.mean_times_lower(results, metric)]
    table(title, header, [*(_beside_best(result, metrics) for result in results), means])


def _beside_best(result: Result, metrics: Sequence[str]) -> Row:
    row: list[Cell] = [result.corpus.name]
    for metric in metrics:
        best, name = result.best_peer(metric)
        named = f"{show(best)} ({name})" if metric == "error_pct" else best
        row += [result.ours[metric], named, result.times_lower(metric)]
    return row


def _against_multinomial(corpora: Sequence[Corpus], seeds: int) -> None:
    errors = {corpus.name: teaching.errors(corpus, seeds) for corpus in corpora}
    rows = []
    for lesson in errors[corpora[0].name]:
        ratios = {
            name: max(own[lesson][0], 1) / max(own[lesson][1], 1) for name, own in errors.items()
        }
        worst = max(ratios, key=ratios.__getitem__)
        rows.append((lesson, geometric_mean(ratios.values()), f"{show(ratios[worst])} ({worst})"))
    header = ["Taught with", "Geometric mean", "Worst corpus"]
    table("Errors as a multiple of multinomial's", header, rows)


def _forgetting(results: Sequence[Result], half_lives: Sequence[int]) -> Iterator[Row]:
    rows = []
    for result in results:
        runs = [result.ours, *(figures.ours(result.corpus, half_life=n) for n in half_lives)]
        rows.append([run["error_pct"] for run in runs])
        yield result.corpus.name, *rows[-1]
    yield "Geometric mean", *map(geometric_mean, zip(*rows, strict=True))


if __name__ == "__main__":
    main()
