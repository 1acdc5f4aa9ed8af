"""Folders of mails or texts: one message to a file, and one sub-folder or mbox to a class."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from stream_nb.errors import InputError, Problem, Reason
from stream_nb.messages import Records
from stream_nb.settings import Format
from stream_nb.sources import mail
from stream_nb.sources.columns import listed
from stream_nb.sources.mixing import interleave, joined
from stream_nb.sources.source import Item, Request, Source, batched
from stream_nb.sources.streams import Stream, open_file, open_stream, reading, unpacked_name

_DATA_SUFFIXES = frozenset({".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet"})
# Hidden files, and what file managers and mail programs keep beside the messages.
_CLUTTER = re.compile(
    r"\..*|Thumbs\.db|desktop\.ini|__MACOSX|table_of_contents|dovecot[.-].*|filterlog\.html"
    r"|(msgFilterRules|popstate)\.dat|.*\.(msf|mozmsgs|plist|cmeta|ev-summary.*|ibex\.index.*)"
)
_DATE = re.compile(r"(19|20)\d\d([-_. ].*|\d\d|\d{4})?")
_FILES_TO_TELL_MAIL_BY = 5
_MOST_MAILBOXES = 100


def class_name(path: Path) -> str:
    """What a path calls its messages: `spam` for .spam/, spam.mbox.gz and spam.mbox/mbox."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    if path.is_dir():
        return re.sub(r"^\.+|\.(mbox|sbd)$", "", path.name)
    stem = unpacked_name(path.name).stem
    is_part = stem == "mbox" or (_DATE.fullmatch(stem) and _peek(path) in ("many", "mbox"))
    return class_name(path.parent) if is_part else stem


def open_folder(request: Request) -> Source:
    """Read a folder's messages, with its classes mixed."""
    root = Path(request.name)
    with reading(request.name):
        classes, passed_over = _classes(root)
        files = {path: _files(path) for path in classes or [root]}
    everything = list(chain.from_iterable(files.values()))
    _refuse_data_files(request.name, everything)
    record_format = _record_format(request, list(files.values()))
    parts = [_Part(request, record_format, paths).source() for paths in files.values()]
    description = f"{len(everything):,} files of {record_format}"
    if classes or request.labelled:
        labels = [class_name(path) for path in files]
        parts = [part.labelled_as(label) for part, label in zip(parts, labels, strict=True)]
        description += f"; labelled by name: {listed(dict.fromkeys(labels))}"
    if passed_over:
        description += f"; passed over {listed(path.name for path in passed_over)}"

    def progress() -> float:
        return sum(part.progress() or 0 for part in parts) / len(parts)

    return Source(request.name, parts[0].settings, description, _mixed(parts), progress)


def _classes(root: Path) -> tuple[list[Path], list[Path]]:
    """The entries that each hold a class, and the others. Neither, if the folder is one class."""
    if _is_maildir(root):
        return [], [path for path in sorted(root.glob(".*")) if _is_maildir(path)]
    if root.suffix == ".mbox":  # Apple Mail's folder for one mailbox
        return [], []
    entries = _entries(root)
    classes = [path for path in entries if path.is_dir() or _is_mailbox(path, len(entries))]
    if all(path.is_file() and class_name(path) == class_name(root) for path in classes):
        return [], []  # Any mailboxes are its months or years.
    return classes, sorted(set(entries) - set(classes))


def _is_mailbox(path: Path, siblings: int) -> bool:
    """Whether a file is a mailbox. One named by a word may hold one mail: mails have numbers."""
    if siblings > _MOST_MAILBOXES or not path.is_file():
        return unpacked_name(path.name).suffix.lower() in mail.MBOX_SUFFIXES
    return _peek(path) == "many" or (path.name.isalpha() and _peek(path) == "mbox")


def _is_maildir(path: Path) -> bool:
    return (path / "cur").is_dir() or ((path / "new").is_dir() and (path / "tmp").is_dir())


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _CLUTTER.fullmatch(path.name))


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    inner = [path / "cur", path / "new"] if _is_maildir(path) else _entries(path)
    if (path / "Messages").is_dir():  # Apple Mail keeps copies of attachments beside its mails.
        inner = [entry for entry in inner if entry.name != "Attachments"]
    usable = (p for p in inner if p.is_file() or (p.is_dir() and not p.is_symlink()))
    return [file for entry in usable for file in _files(entry)]


def _refuse_data_files(name: str, files: Sequence[Path]) -> None:
    if not files:
        raise InputError(f"{name} holds no files")
    for file in files:
        if unpacked_name(file.name).suffix.lower() in _DATA_SUFFIXES:
            raise InputError(
                f"{name}: each file in a folder is one message, but {file} holds many; "
                "name such files themselves"
            )


def _record_format(request: Request, classes: Sequence[list[Path]]) -> Format:
    """Whether a folder holds mails or texts: as stated, or as most of its first files do."""
    stated = request.settings.format
    if stated in ("text", "email", "mbox"):
        return "text" if stated == "text" else "email"
    kinds = [_peek(file) for files in classes for file in files[:_FILES_TO_TELL_MAIL_BY]]
    mails = len(kinds) - kinds.count(None) - kinds.count("empty")
    return "email" if "many" in kinds or mails >= max(1, kinds.count(None)) else "text"


@contextmanager
def _opened(path: Path) -> Iterator[Stream]:
    with ExitStack() as resources:
        yield open_stream(str(path), open_file(str(path), resources))


def _peek(path: Path) -> str | None:
    """What a file holds: `many` mails, one as `mbox` or `email`, nothing (`empty`), or no mail."""
    try:
        with _opened(path) as stream:
            if mail.holds_many(stream):
                return "many"
            return mail.detect(stream, None) if stream.head else "empty"
    except InputError:  # It is reported when its turn comes.
        return None


@dataclass
class _Part:
    """The files of one class."""

    request: Request
    record_format: Format
    files: list[Path]
    progress: float = 0.0

    def source(self) -> Source:
        name = self.request.name
        settings = self.request.decoding(self.record_format)
        return Source(name, settings, "", batched(self._items(), name), lambda: self.progress)

    def _items(self) -> Iterator[Item | None]:
        for index, file in enumerate(self.files):
            try:
                with _opened(file) as stream:
                    for item in self._messages(file, stream):
                        self.progress = (index + (stream.progress() or 0)) / len(self.files)
                        yield item
            except InputError as error:
                yield 0, b"", Problem(Reason.MALFORMED, str(error))

    def _messages(self, file: Path, stream: Stream) -> Iterator[Item | None]:
        settings = self.request.settings
        is_named_mbox = settings.format == "mbox" or file.name.isalpha()
        if self.record_format == "text":
            yield 0, stream.in_utf8(settings.encoding).whole(), None
        elif mail.holds_many(stream) or (is_named_mbox and stream.head.startswith(b"From ")):
            yield from mail.mbox_items(stream)
        elif settings.format or mail.detect(stream, "email") or stream.head.startswith(b"From "):
            yield 0, mail.one_mail(stream), None
        elif stream.head:
            raise InputError(f"{file} does not begin as a mail does; --format email would take it")


def _mixed(parts: Sequence[Source]) -> Iterator[Records]:
    """The records of all classes, numbered in their mixed order."""
    number = 1
    for mix in interleave(parts, seed=0):
        records = joined([records for _, records in mix.parts], mix.order.tolist())
        yield replace(records, offsets=range(number, number + len(records.values)))
        number += len(records.values)
