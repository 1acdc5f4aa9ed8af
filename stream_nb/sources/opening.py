"""Tell what format an input has, and hand it to that format's reader."""

import io
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from stream_nb.errors import InputError
from stream_nb.settings import ReadingConfig
from stream_nb.sources import delimited, folders, lines, mail, objects, typed
from stream_nb.sources.source import Request, Source
from stream_nb.sources.streams import Stream, is_ready, open_archive, open_file, open_stream

_FILE_READERS: dict[str | None, Callable[[Request, io.BufferedReader], Source]] = {
    "xlsx": typed.open_workbook,
    "parquet": typed.open_parquet,
}
_STREAM_READERS: dict[str, Callable[[Request, Stream], Source]] = {
    "jsonl": objects.open_lines,
    "json": objects.open_document,
    "text": lines.open_text,
    "email": mail.open_mail,
    "mbox": mail.open_mbox,
}


def open_source(
    path: str, config: ReadingConfig, *, features: bool = False, labelled: bool = False
) -> Source:
    """Open a file, a folder, or `-` for standard input.

    With `features`, a table's other columns make the row that a tabular model takes. With
    `labelled`, a table must have labels, mails and texts are labelled by the name of their file or
    folder, and a pipe is read in full blocks.
    """
    request = Request(path, config, features, labelled)
    with ExitStack() as resources:
        if path != "-" and Path(path).is_dir():
            source = folders.open_folder(request)
        else:
            file = open_file(path, resources)
            source = replace(_read(request, file), is_ready=partial(is_ready, file))
        if features and source.settings.format != "json":
            raise InputError(f"{path} holds texts, but this --variant takes a table of features")
        description = f"{path}: {source.description}"
        return replace(source, description=description, resources=resources.pop_all())


def _read(request: Request, file: io.BufferedReader) -> Source:
    stated = request.settings.format
    archive = open_archive(request.name, file)
    if read := _FILE_READERS.get(stated) or _FILE_READERS.get(typed.detect(file, archive)):
        return read(request, file)
    stream = open_stream(request.name, file, archive, wait=request.labelled)
    if not (file_format := mail.detect(stream, stated)):
        stream = stream.in_utf8(request.settings.encoding or _assumed_encoding(request, stream))
        file_format = "text" if stated == "text" else _json_format(request, stream)
    if file_format:
        source = _STREAM_READERS[file_format](request, stream)
    else:
        source = delimited.open_delimited(request, stream) or lines.open_text(request, stream)
    if not request.labelled or source.settings.format == "json":
        return source
    if request.name == "-":
        raise InputError("standard input has no labels: name a file or folder for each class")
    path = Path(request.name)
    return source.labelled_as(folders.class_name(path.parent if file_format == "email" else path))


def _assumed_encoding(request: Request, stream: Stream) -> str | None:
    """UTF-8, where detection would mislead: one bad JSON line, or a live pipe's first text."""
    if request.settings.format == "text":
        return "utf-8" if request.is_live(stream.progress) else None
    is_wide = b"\0" in stream.head[:4]  # UTF-16 or UTF-32
    return "utf-8" if not is_wide and _json_format(request, stream) == "jsonl" else None


def _json_format(request: Request, stream: Stream) -> str | None:
    """`json`, `jsonl` or None. A file that is named as a table stays one under `--format json`."""
    stated = request.settings.format
    if stated in ("jsonl", "csv", "tsv"):
        return "jsonl" if stated == "jsonl" else None
    is_expected = stated == "json" and stream.suffix not in delimited.SUFFIXES
    return objects.detect(stream) or ("jsonl" if is_expected else None)
