"""Folders of mails or texts: one message to a file, and one sub-folder or mbox to a class."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path, PurePath

from stream_nb.errors import InputError
from stream_nb.messages import Records
from stream_nb.settings import Format, InputSettings
from stream_nb.sources import mail
from stream_nb.sources.columns import listed
from stream_nb.sources.mixing import interleave, joined
from stream_nb.sources.source import Item, Request, Source, batched
from stream_nb.sources.streams import Stream, open_file, open_stream, reading, unpacked_name

_DATA_SUFFIXES = frozenset({".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx"})
_CLUTTER = frozenset({"Thumbs.db", "desktop.ini", "__MACOSX"})
_FILES_TO_TELL_MAIL_BY = 5


def class_name(path: str | Path) -> str:
    """What a folder or file calls its messages: `spam` for spam/, .spam/ and spam.mbox.gz."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    return path.name.lstrip(".") if path.is_dir() else PurePath(unpacked_name(path.name)).stem


def open_folder(request: Request) -> Source:
    root = Path(request.name)
    with reading(request.name):
        classes, passed_over = _classes(root)
        files = {path: _files(path) for path in classes or [root]}
    everything = [file for found in files.values() for file in found]
    _refuse_data_files(request.name, everything)
    format_ = request.settings.format
    if format_ not in ("text", "email"):
        first = [file for found in files.values() for file in found[:_FILES_TO_TELL_MAIL_BY]]
        format_ = "email" if 2 * sum(map(_holds_mail, first)) >= len(first) else "text"
    parts = [_Part(request, format_, path, found).source() for path, found in files.items()]
    description = f"{len(everything):,} files of {format_}"
    if classes or request.labelled:
        labels = [class_name(path) for path in files]
        parts = [part.labelled_as(label) for part, label in zip(parts, labels, strict=True)]
        description += f"; labelled by name: {listed(labels)}"
    if passed_over:
        description += f"; passed over {listed(path.name for path in passed_over)}"

    def progress() -> float:
        return sum(part.progress() or 0 for part in parts) / len(parts)

    return Source(request.name, parts[0].settings, description, _mixed(parts), progress)


def _classes(root: Path) -> tuple[list[Path], list[Path]]:
    """The entries that each hold a class, and the others. Neither, if the folder is one class."""
    if _is_maildir(root):
        return [], [path for path in sorted(root.glob(".*")) if _is_maildir(path)]
    entries = _entries(root)
    classes = [path for path in entries if path.is_dir() or _is_mailbox(path, len(entries))]
    return classes, sorted(set(entries) - set(classes)) if classes else []


def _is_mailbox(path: Path, siblings: int) -> bool:
    """A single mail may begin with a `From ` line too, so without the suffix it takes two."""
    suffix = PurePath(unpacked_name(path.name)).suffix.lower()
    if suffix or siblings > 100:
        return suffix in mail.MBOX_SUFFIXES
    with _opened(path) as stream:
        return mail.is_mbox(stream) and (path.name.isalpha() or stream.head.count(b"\nFrom ") > 0)


def _is_maildir(path: Path) -> bool:
    return (path / "cur").is_dir() or ((path / "new").is_dir() and (path / "tmp").is_dir())


def _entries(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.name[0] != "." and p.name not in _CLUTTER)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    inner = [path / "cur", path / "new"] if _is_maildir(path) else _entries(path)
    usable = (p for p in inner if p.is_file() or (p.is_dir() and not p.is_symlink()))
    return [file for entry in usable for file in _files(entry)]


def _refuse_data_files(name: str, files: Sequence[Path]) -> None:
    if not files:
        raise InputError(f"{name} holds no files")
    for file in files:
        if PurePath(unpacked_name(file.name)).suffix.lower() in _DATA_SUFFIXES:
            raise InputError(
                f"{name}: each file in a folder is one message, but {file} holds many; "
                "name such files themselves"
            )


@contextmanager
def _opened(path: Path) -> Iterator[Stream]:
    with ExitStack() as resources:
        yield open_stream(str(path), open_file(str(path), resources))


def _holds_mail(path: Path) -> bool:
    try:
        with _opened(path) as stream:
            return mail.is_mail(stream) or mail.is_mbox(stream)
    except InputError:  # reported when its turn comes
        return False


class _Part:
    """The messages of one class."""

    def __init__(self, request: Request, format_: Format, path: Path, files: list[Path]) -> None:
        self.request, self.format, self.path, self.files = request, format_, path, files
        self.done = 0.0

    def source(self) -> Source:
        name = self.request.name
        records = batched(self._items(), name)
        return Source(name, InputSettings(format=self.format), "", records, lambda: self.done)

    def _items(self) -> Iterator[Item | None]:
        for index, file in enumerate(self.files):
            try:
                with _opened(file) as stream:
                    for item in self._messages(file, stream):
                        self.done = (index + (stream.progress() or 0)) / len(self.files)
                        yield item
            except InputError as error:
                yield 0, b"", str(error)

    def _messages(self, file: Path, stream: Stream) -> Iterator[Item | None]:
        if self.format == "text":
            yield 0, mail.whole(stream.in_utf8(self.request.settings.encoding)), None
        elif file == self.path or stream.suffix in mail.MBOX_SUFFIXES or file.name == "mbox":
            yield from mail.mbox_items(stream)
        else:
            yield 0, mail.whole(stream), None


def _mixed(parts: Sequence[Source]) -> Iterator[Records]:
    number = 1
    for mix in interleave(parts, seed=0):
        records = joined([records for _, records in mix.parts], mix.order.tolist())
        yield replace(records, offsets=range(number, number + len(records.values)))
        number += len(records.values)
