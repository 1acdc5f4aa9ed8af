"""Labelling in rounds, as docs/tickets.md does it: the least sure rows against random ones.

    python -m benchmarks.accuracy.rounds CORPUS.jsonl.gz

A random quarter of the corpus is held out. The rest loses its labels, and the commands `pick` and
`train` take turns on it. The corpus's own labels stand in for the person who fills in each round.
"""

import argparse
import csv
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from click.testing import CliRunner

from benchmarks import markdown
from benchmarks.corpus import Corpus
from stream_nb import TextClassifier
from stream_nb.cli import main as stream_nb


def command(*arguments: object) -> None:
    result = CliRunner().invoke(stream_nb, list(map(str, arguments)), catch_exceptions=False)
    if result.exit_code:
        raise SystemExit(result.output)


def write_table(path: Path, rows: Iterable[Sequence[str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def fill_in(path: Path, label_of: Mapping[str, str]) -> None:
    """Do the person's work. `label_of` goes by the first column, and `label` is the last."""
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    write_table(path, [header, *([*row[:-1], label_of[row[0]]] for row in rows)])


def accuracies(
    corpus: Corpus, seed: int, rounds: int, size: int, *, at_random: bool
) -> Iterator[float]:
    """The percentage of held-out messages that are right, after each round."""
    messages = random.Random(seed).sample(list(corpus), len(corpus))
    held_out = messages[: len(messages) // 4]
    pool = {f"m{i}": message for i, message in enumerate(messages[len(held_out) :])}
    label_of = {name: label for name, (_, label) in pool.items()}
    with TemporaryDirectory() as folder:
        tickets = Path(folder, "tickets.csv")
        model = Path(folder, "model.snb")
        write_table(tickets, [("id", "text"), *((name, text) for name, (text, _) in pool.items())])
        tables: list[Path] = []
        for number in range(rounds):
            table = Path(folder, f"round-{number}.csv")
            if at_random:  # The pool is shuffled already.
                names = list(pool)[number * size : (number + 1) * size]
                write_table(table, [("id", "text", "label"), *((n, *pool[n]) for n in names)])
            else:
                guide = ["--model", model] if tables else []
                command("pick", tickets, *tables, *guide, "--rows", size, "--output", table)
                fill_in(table, label_of)
            tables.append(table)
            command("train", *tables, "--model", model)
            said = TextClassifier.load(model).predict_many([text for text, _ in held_out])
            yield 100 * fmean(a == b for a, (_, b) in zip(said, held_out, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--rows", type=int, default=100, help="in each round")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    corpus = Corpus.read(options.corpus)

    def column(*, at_random: bool) -> list[str]:
        runs = [
            accuracies(corpus, seed, options.rounds, options.rows, at_random=at_random)
            for seed in range(options.seeds)
        ]
        by_round = zip(*runs, strict=True)
        return [f"{fmean(of):.1f} ({min(of):.1f} to {max(of):.1f})" for of in by_round]

    labels = [f"{options.rows * (number + 1):,}" for number in range(options.rounds)]
    markdown.table(
        f"{corpus.name}: % right, as the mean and the range of {options.seeds} seeds",
        ["Labels", "Least sure", "Random"],
        zip(labels, column(at_random=False), column(at_random=True), strict=True),
    )


if __name__ == "__main__":
    main()
