"""What goes to stderr: logs, errors and progress."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from stream_nb.cli.process import stand_in_for_closed_streams
from stream_nb.errors import StreamNBError
from stream_nb.processes import tune_interpreter
from stream_nb.settings import LogSettings

T = TypeVar("T")
log = logging.getLogger(__name__)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": record.created, "level": record.levelname.lower(), "logger": record.name}
        return json.dumps(line | {"message": record.getMessage()})


@contextmanager
def reporting() -> Iterator[Callable[[LogSettings], None]]:
    """Run a command: its failures become one line, and it starts its logs with what is yielded."""
    tune_interpreter()
    stand_in_for_closed_streams()
    handler = logging.StreamHandler()
    root = logging.getLogger()

    def start_logging(settings: LogSettings) -> None:
        handler.setFormatter(_JsonFormatter() if settings.log_json else None)
        root.addHandler(handler)
        logging.getLogger("stream_nb").setLevel(logging.WARNING if settings.quiet else logging.INFO)

    try:
        yield start_logging
    except BrokenPipeError:
        raise  # click leaves quietly.
    except (StreamNBError, OSError) as error:
        reason = str(error)
        if isinstance(error, OSError) and error.strerror:
            reason = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        if not isinstance(handler.formatter, _JsonFormatter):
            raise click.ClickException(reason) from None
        log.error("%s", reason)
        sys.exit(1)
    finally:
        root.removeHandler(handler)


def progress(items: Iterable[T], title: str, share: Callable[[], float | None]) -> Iterator[T]:
    """Pass items on, with a bar in a terminal."""
    if not sys.stderr.isatty() or share() is None:
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1)
        for item in items:
            yield item
            bar.update(task, completed=share())


def describe_counts(class_counts: dict[Any, int]) -> str:
    """Say how many messages each class has. A label that could pass for a count is quoted."""
    names = [repr(name) if name[:1] in "-0123456789" else name for name in map(str, class_counts)]
    return ", ".join(map("{:,} {}".format, class_counts.values(), names)) or "none"


def count_of(number: int, noun: str) -> str:
    """A number and its noun, as in "1 label" and "1,200 labels"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
