"""The command that prints the tables of benchmarks/accuracy/README.md."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean

import click
import orjson

from benchmarks.accuracy import complaints, disguises, figures, metadata, plot, reports, teaching
from benchmarks.accuracy.figures import METRICS, Result
from benchmarks.corpus import Corpus, read_folder
from benchmarks.markdown import Cell, Row, show, table

_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_TABLES = ("peers", "reports", "complaints", "teaching", "metadata", "disguises")


@click.command()
@click.argument("folders", nargs=-1, required=True, type=_FOLDER)
@click.option("--only", type=click.Choice(_TABLES), multiple=True, help="Make only these tables.")
@click.option("--peers", type=_FILE, help="Take the peers' figures from this file, to save time.")
@click.option("--peers-complaints", type=_FILE, help="Likewise, their figures under complaints.")
@click.option("--record", type=_FILE, help="Write the peers' figures, for a later --peers.")
@click.option("--plot", "image", type=_FILE, default="accuracy.png", show_default=True)
@click.option("--seeds", default=10, show_default=True, help="Runs of whatever draws at random.")
@click.option("--half-life", type=int, multiple=True, help="Also try forgetting at this pace.")
@click.option("--mail", multiple=True, metavar="CORPUS", help="This one holds raw mail.")
def main(
    folders: Sequence[Path],
    only: Sequence[str],
    peers: Path | None,
    peers_complaints: Path | None,
    record: Path | None,
    image: Path,
    seeds: int,
    half_life: Sequence[int],
    mail: Sequence[str],
) -> None:
    """Run stream-nb and its peers on each JSON Lines file of the FOLDERS."""
    if not (corpora := [corpus for folder in folders for corpus in read_folder(folder)]):
        raise click.UsageError("The folders have no JSON Lines files.")
    spam = [corpus for corpus in corpora if len(corpus.classes) == 2]
    wanted = only or _TABLES
    if "peers" in wanted:
        results = figures.compare(corpora, peers, mail)
        if record:
            rows = ({"corpus": result.corpus.name, "peers": result.peers} for result in results)
            record.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))
        plot.draw(results, image)
        _every_label(results, mail)
    if "reports" in wanted:
        reports.report(spam, seeds)
    if "complaints" in wanted and spam:
        complaints.report(spam, peers_complaints, seeds)
    if "teaching" in wanted and spam:
        _against_multinomial(spam, seeds)
    if "metadata" in wanted:
        metadata.report(corpora, seeds)
    if "disguises" in wanted:
        disguises.report(spam)
    if half_life:
        header = ["Corpus", "Off", *(f"{messages:,}" for messages in half_life)]
        table("Error % by half-life", header, _forgetting(corpora, half_life, mail))


def _every_label(results: Sequence[Result], mail: Sequence[str]) -> None:
    for title, is_spam in (("Two classes", True), ("More classes", False)):
        if group := [one for one in results if (len(one.corpus.classes) == 2) == is_spam]:
            _against_peers(title, group)
    for result in results:
        if result.corpus.name in mail:
            ways = {"As mail": result.ours, "As text": figures.ours(result.corpus)}
            rows = ([way, *map(read.get, METRICS)] for way, read in ways.items())
            table(result.corpus.name, ["Read", *METRICS.values()], rows)


def _against_peers(title: str, results: Sequence[Result]) -> None:
    metrics = [metric for metric in METRICS if metric in results[0].ours]
    header = ["Corpus"]
    means: list[Cell] = ["Geometric mean"]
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
    for course in errors[corpora[0].name]:
        ratios = {
            name: max(pairs[course][0], 1) / max(pairs[course][1], 1)
            for name, pairs in errors.items()
        }
        worst = max(ratios, key=ratios.__getitem__)
        rows.append((course, geometric_mean(ratios.values()), f"{show(ratios[worst])} ({worst})"))
    header = ["Taught with", "Geometric mean", "Worst corpus"]
    table("Errors as a multiple of multinomial's", header, rows)


def _forgetting(
    corpora: Sequence[Corpus], half_lives: Sequence[int], mail: Sequence[str]
) -> Iterator[Row]:
    rows = []
    for one in corpora:
        runs = [figures.ours(one, half_life=n, mail=one.name in mail) for n in (None, *half_lives)]
        rows.append([run["error_pct"] for run in runs])
        yield one.name, *rows[-1]
    yield "Geometric mean", *map(geometric_mean, zip(*rows, strict=True))


if __name__ == "__main__":
    main()
