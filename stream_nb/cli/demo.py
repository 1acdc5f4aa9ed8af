"""The commands that need nothing set up: `demo`, on a generated stream, and `compile`."""

import math
import sys
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_nb.cli.options import with_settings
from stream_nb.settings import Config, ModelSettings

if TYPE_CHECKING:
    from rich.console import RenderableType

    from stream_nb.runtime import Outcome

_FRAMES = 60
_SECONDS = 8
_BARS = "▁▂▃▄▅▆▇█"


@click.command()
@click.option("--messages", "count", type=click.IntRange(1), default=60_000, show_default=True)
@click.option("--print", "printing", is_flag=True, help="Only write the stream, as JSON Lines.")
@with_settings(also={ModelSettings: ("variant", "half_life", "max_tokens")})
def demo(count: int, printing: bool, config: Config) -> None:
    """Watch it learn a generated stream, whose spam drifts."""
    import orjson

    from stream_nb.sources import generated

    values = map(orjson.dumps, generated.messages(count))
    if printing:
        sys.stdout.buffer.writelines(value + b"\n" for value in values)
    else:
        _show(values, count, config)


@click.command("compile")
@with_settings()
def compile_kernels(config: Config) -> None:
    """Compile the kernels and the modules ahead of their first use."""
    import compileall

    from stream_nb.models.counting.model import CountingModel
    from stream_nb.runtime import Engine
    from stream_nb.serde.registry import avro_kernel
    from stream_nb.text.mail import read_mail

    with Engine(CountingModel(config.model), config.decisions) as engine:
        engine.warm_up()
    read_mail("Content-Type: text/html\n\n")  # It loads the kernel that reads HTML.
    avro_kernel.warm_up()
    # Not every installer does this, and without it each command may start a quarter second later.
    compileall.compile_dir(Path(__file__).parents[1], quiet=2)


def _show(stream: Iterator[bytes], count: int, config: Config) -> None:
    from rich.live import Live

    from stream_nb.messages import Records
    from stream_nb.models.counting.model import CountingModel
    from stream_nb.runtime import Engine, StreamTask
    from stream_nb.sources import generated

    engine = Engine(CountingModel(config.model), config.decisions)
    engine.warm_up()
    task = StreamTask(engine)
    board = _Board(count)
    with engine, Live(auto_refresh=False) as live:
        while values := [*islice(stream, math.ceil(count / _FRAMES))]:
            started = time.perf_counter()
            outcome = task.handle(Records(values, range(board.seen, board.seen + len(values))))
            board.add(outcome, time.perf_counter() - started)
            board.campaigns += str(generated.campaign(board.seen - 1, count) + 1)
            live.update(board.render(), refresh=True)
            time.sleep(_SECONDS / _FRAMES if live.console.is_terminal else 0)


@dataclass
class _Board:
    """What the demo shows. `mistakes` and `campaigns` have an item for each frame."""

    count: int
    seen: int = 0
    seconds: float = 0.0
    campaigns: str = ""
    mistakes: list[int] = field(default_factory=list)
    latest: deque[tuple[str, bool, str]] = field(default_factory=lambda: deque(maxlen=6))

    def add(self, outcome: "Outcome", seconds: float) -> None:
        self.seen += len(outcome.answered)
        self.seconds += seconds
        self.mistakes.append(int(outcome.mistakes.sum()))
        verdict = outcome.verdicts[-1]
        messages = outcome.messages
        self.latest.append((verdict or "?", verdict == messages.labels[-1], messages.texts[-1]))

    def render(self) -> "RenderableType":
        from rich.table import Table
        from rich.text import Text

        worst = max(*self.mistakes, 1)
        bars = "".join(_BARS[round(n / worst * (len(_BARS) - 1))] for n in self.mistakes)
        table = Table.grid(padding=(0, 2))
        table.add_column(style="bold")
        table.add_row("messages", f"{self.seen:,} of {self.count:,}, generated")
        table.add_row("speed", f"{self.seen / self.seconds:,.0f} a second, predicted and learned")
        table.add_row("errors", f"{sum(self.mistakes) / self.seen:.3%}, most when the spam changes")
        table.add_row("over time", Text(bars, style="red"))
        table.add_row("campaign", Text(self.campaigns, style="dim"))
        table.add_row()
        for verdict, right, text in self.latest:
            table.add_row(Text(verdict, style="green" if right else "red"), Text(text))
        return table
