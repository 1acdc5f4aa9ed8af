"""Open a path as a source of records."""

import gzip
import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from stream_nb.files.reading.source import Source
from stream_nb.messages import Records
from stream_nb.settings import InputSettings


def open_source(
    path: str, settings: InputSettings, *, features: bool = False, labelled: bool = False
) -> Source:
    stack = ExitStack()
    stream: Any = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
    if path.endswith(".gz"):
        stream = gzip.GzipFile(fileobj=stream)
    settings = msgspec.structs.replace(settings, format=settings.format or "json")
    return Source(path, settings, f"{path}: JSON Lines", _lines(stream, path), resources=stack)


def _lines(stream: io.BufferedIOBase, name: str) -> Iterator[Records]:
    rest, number = b"", 1
    while (block := stream.read1(1 << 20)) or rest:
        *lines, rest = (rest + (block or b"\n")).split(b"\n")
        offsets = [n for n, line in enumerate(lines, number) if line.strip()]
        if offsets:
            yield Records([lines[n - number] for n in offsets], offsets, source=name)
        number += len(lines)
