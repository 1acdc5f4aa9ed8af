from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from benchmarks.corpus import Corpus
from benchmarks.markdown import hardware
from benchmarks.speed import (
    commands,
    http,
    kafka,
    labels,
    latency,
    mail,
    python,
    scale,
    shapes,
    topics,
    window,
)
from benchmarks.speed.bench import STREAM_NB, Bench, Unavailable, execute

BENCHMARKS = {
    "python.batch": python.batch,
    "python.one": python.one_by_one,
    "python.estimators": python.estimators,
    "python.stream": python.stream,
    "commands.start": commands.start,
    "commands.files": commands.files,
    "commands.shapes": shapes.shapes,
    "commands.evaluate": commands.evaluate,
    "mail.commands": mail.commands,
    "mail.attachment": mail.attachment,
    "scale.snapshot": scale.snapshot,
    "scale.growth": scale.growth,
    "scale.matrix": scale.matrix,
    "scale.vocabulary": scale.vocabulary,
    "http": http.predict,
    "labels.fold": labels.fold,
    "kafka": kafka.throughput,
    "mail.topics": mail.topics,
    "topics.features": topics.features,
    "topics.avro": topics.avro,
    "labels.relayed": labels.relayed,
    "window.storage": window.storage,
    "window.late": window.late,
    "window.mixed": window.mixed,
    "latency.p99": latency.p99,
    "latency.idle": latency.idle,
    "latency.restart": latency.restart,
    "latency.takeover": latency.takeover,
}
"""Those that need a broker come last, so that it takes nothing from the others."""
_NAMES = sorted({*BENCHMARKS, *(name.partition(".")[0] for name in BENCHMARKS)})


@click.command(epilog=f"Names: {', '.join(_NAMES)}.")
@click.argument("names", nargs=-1, type=click.Choice(_NAMES), metavar="[NAME]...")
@click.option(
    "--file",
    "files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Labelled JSON Lines, in place of generated ones. Repeatable; some use only the first.",
)
@click.option("--repeated", is_flag=True, help="Lengthen a corpus without adding new words to it.")
@click.option("--repeats", type=click.IntRange(1), default=1, help="Report the median of so many.")
@click.option(
    "--size", type=click.FloatRange(0, min_open=True), default=1.0, help="Scales sizes and times."
)
@click.option(
    "--pipeline",
    "pipelines",
    multiple=True,
    type=click.Choice(kafka.PIPELINES),
    help="kafka: run only these. Repeatable.",
)
@click.option("--partitions", type=click.IntRange(1), default=1, help="kafka: of the input.")
@click.option("--labelled", type=click.FloatRange(0, 1), default=1.0, help="kafka: as a share.")
@click.option(
    "--batch-bytes",
    type=click.IntRange(1),
    default=1_000_000,
    help="kafka: of the input's producer. This is librdkafka's default, and Java's is 16384.",
)
def main(names: Sequence[str], files: Sequence[Path], **options: Any) -> None:
    """Measure stream-nb beside its peers, and print Markdown tables. No NAME means all."""
    corpora = [Corpus.read(path) for path in files] or [Corpus.generate()]
    print(f"{hardware()} Median of {options['repeats']}.")
    execute([*STREAM_NB, "compile"])
    with TemporaryDirectory(prefix="stream-nb-bench") as scratch, ExitStack() as resources:
        bench = Bench(corpora, scratch=Path(scratch), resources=resources, **options)
        for name, benchmark in BENCHMARKS.items():
            if not names or {name, name.partition(".")[0]} & {*names}:
                try:
                    benchmark(bench)
                except Unavailable as reason:
                    print(f"\nSkipped {name}: {reason}.")
                bench.sweep()


if __name__ == "__main__":
    main()
