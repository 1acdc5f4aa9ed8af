"""Labelling in rounds, as docs/tickets.md does it: the least sure rows against random ones.

    python -m benchmarks.accuracy.rounds CORPUS.jsonl.gz

A random quarter of the corpus is held out. The rest loses its labels, and the commands `pick` and
`train` take turns on it. The corpus's own labels stand in for the person who fills in each round.
The figure on the rows that were never picked flatters `pick`, which has taken the hard ones away.
"""

import argparse
import csv
import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from operator import eq
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

from click.testing import CliRunner

from benchmarks import markdown
from benchmarks.corpus import Corpus
from stream_nb import TextClassifier
from stream_nb.cli import main as stream_nb

Message = tuple[str, str]
"""A text and its label."""


def command(*arguments: object) -> None:
    result = CliRunner().invoke(stream_nb, list(map(str, arguments)), catch_exceptions=False)
    if result.exit_code:
        raise SystemExit(result.output)


def write_table(path: Path, rows: Iterable[Iterable[str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def fill_in(path: Path, pool: Mapping[str, Message]) -> list[str]:
    """Do the person's work in a round's table, and return its ids."""
    with path.open(newline="", encoding="utf-8") as file:
        rows = [row | {"label": pool[row["id"]][1]} for row in csv.DictReader(file)]
    write_table(path, [list(rows[0]), *(row.values() for row in rows)])
    return [row["id"] for row in rows]


def accuracy(model: TextClassifier, messages: Collection[Message]) -> float:
    texts, labels = zip(*messages, strict=True)
    return 100 * fmean(map(eq, model.predict_many(texts), labels))


def accuracies(
    corpus: Corpus, seed: int, rounds: int, size: int, *, at_random: bool
) -> Iterator[tuple[float, float]]:
    """After each round: the percentage right of the held-out messages, and of the unpicked ones."""
    messages = random.Random(seed).sample(list(corpus), len(corpus))
    held_out = messages[: len(messages) // 4]
    unpicked = {f"m{i}": message for i, message in enumerate(messages[len(held_out) :])}
    with TemporaryDirectory() as folder:
        tickets = Path(folder, "tickets.csv")
        saved = Path(folder, "model.snb")
        rows = [(name, text) for name, (text, _) in unpicked.items()]
        write_table(tickets, [("id", "text"), *rows])
        tables: list[Path] = []
        for number in range(rounds):
            table = Path(folder, f"round-{number}.csv")
            if at_random:  # The rows are shuffled already.
                write_table(table, [("id", "text"), *rows[number * size : (number + 1) * size]])
            else:
                guide = ["--model", saved] if tables else []
                command("pick", tickets, *tables, *guide, "--rows", size, "--output", table)
            for name in fill_in(table, unpicked):
                del unpicked[name]
            tables.append(table)
            command("train", *tables, "--model", saved)
            model = TextClassifier.load(saved)
            yield accuracy(model, held_out), accuracy(model, unpicked.values())


def spread(figures: Sequence[float]) -> str:
    return f"{fmean(figures):.1f} ± {stdev(figures):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--rows", type=int, default=100, help="in each round")
    parser.add_argument("--seeds", type=int, default=5, help="two or more")
    options = parser.parse_args()
    corpus = Corpus.read(options.corpus)

    table = [[f"{options.rows * (number + 1):,}"] for number in range(options.rounds)]
    for at_random in (False, True):
        runs = [
            accuracies(corpus, seed, options.rounds, options.rows, at_random=at_random)
            for seed in range(options.seeds)
        ]
        for row, *by_seed in zip(table, *runs, strict=True):
            row += map(spread, zip(*by_seed, strict=True))
    markdown.table(
        f"{corpus.name}: % right, as the mean and standard deviation of {options.seeds} seeds",
        ["Labels", "Least sure: held out", "Unpicked", "Random: held out", "Unpicked"],
        table,
    )


if __name__ == "__main__":
    main()
