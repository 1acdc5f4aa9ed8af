"""Recognise what a path holds, and open it as a source of records."""

import io
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from stream_nb.errors import InputError
from stream_nb.settings import InputSettings
from stream_nb.sources import delimited, folders, mail, objects, workbooks
from stream_nb.sources.lines import line_records
from stream_nb.sources.source import Request, Source, batched
from stream_nb.sources.streams import Stream, is_ready, open_archive, open_file, open_stream


def open_source(
    path: str,
    settings: InputSettings,
    *,
    features: bool = False,
    labelled: bool = False,
    tables: bool = True,
) -> Source:
    """Open a file, a folder or `-` for standard input.

    With `features`, a table's other columns become features. With `labelled`, a table must have
    labels, a lone folder or mbox is labelled by its name, and a pipe is read in full blocks.
    Without `tables`, what is neither JSON nor mail has a text on each line.
    """
    request = Request(path, settings, features, labelled, tables)
    with ExitStack() as resources:
        source = _open(request, resources)
        if features and source.settings.format != "json":
            raise InputError(f"{path} holds texts, but this --variant takes a table of features")
        description = f"{path}: {source.description}"
        return replace(source, description=description, resources=resources.pop_all())


def _open(request: Request, resources: ExitStack) -> Source:
    name = request.name
    if name != "-" and Path(name).is_dir():
        return folders.open_folder(request)
    file = open_file(name, resources)
    return replace(_recognise(request, file), is_ready=partial(is_ready, file))


def _recognise(request: Request, file: io.BufferedReader) -> Source:
    name = request.name
    archive = open_archive(name, file)
    if archive and workbooks.is_workbook(archive):
        return workbooks.open_workbook(request, file, archive)
    stream = open_stream(name, file, archive, wait=request.labelled)
    if request.settings.format == "text":
        return _text_lines(request, _decoded(request, stream))
    return _mails(request, stream) or _structured(request, stream)


def _decoded(request: Request, stream: Stream) -> Stream:
    """A live pipe's first line is too little to tell an encoding by."""
    live = stream.progress() is None and not request.labelled and request.settings.format == "text"
    return stream.in_utf8(request.settings.encoding or ("utf-8" if live else None))


def _structured(request: Request, stream: Stream) -> Source:
    tabular = stream.suffix in delimited.SUFFIXES
    wide = b"\0" in stream.head[:4]  # UTF-16 or UTF-32
    if objects.is_lines(stream) and not objects.is_document(stream) and not wide:
        # JSON Lines are UTF-8 by definition, so one bad line says nothing about the others.
        return objects.open_lines(request, stream.in_utf8(request.settings.encoding or "utf-8"))
    stream = _decoded(request, stream)
    if objects.is_document(stream):
        return objects.open_document(request, stream)
    if objects.is_lines(stream) or (request.settings.format == "json" and not tabular):
        return objects.open_lines(request, stream)
    table = delimited.open_delimited(request, stream) if request.tables else None
    return table or _text_lines(request, stream)


def _text_lines(request: Request, stream: Stream) -> Source:
    description = f"a text on each line, in {stream.encoding}"
    settings = InputSettings(format="text")
    source = Source(stream.name, settings, description, line_records(stream), stream.progress)
    return _labelled_by_name(request, source, Path(stream.name))


def _mails(request: Request, stream: Stream) -> Source | None:
    format_, named_by = request.settings.format, Path(stream.name)
    if format_ == "json" or stream.suffix in delimited.SUFFIXES:
        return None
    if mail.is_mbox(stream):
        kind, items = "an mbox", mail.mbox_items(stream)
    elif mail.is_mail(stream, expected=format_ == "email"):
        kind, items, named_by = "one e-mail", iter([(1, mail.whole(stream), None)]), named_by.parent
    else:
        return None
    records, settings = batched(items, stream.name), InputSettings(format="email")
    source = Source(stream.name, settings, kind, records, stream.progress)
    return _labelled_by_name(request, source, named_by)


def _labelled_by_name(request: Request, source: Source, path: Path) -> Source:
    if not request.labelled:
        return source
    if request.name == "-":
        raise InputError("standard input has no labels: name a file or folder for each class")
    return source.labelled_as(folders.class_name(path))
