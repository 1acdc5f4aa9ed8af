"""A file or pipe as blocks of bytes: unpacked, and in UTF-8 on request."""

import codecs
import fcntl
import io
import os
import select
import stat
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, repeat, takewhile
from pathlib import PurePath
from typing import Any, Self

import numpy as np
from xopen import xopen

from stream_nb.errors import InputError, SettingsError, StreamNBError
from stream_nb.messages import MAX_RECORD_BYTES
from stream_nb.sources.source import Progress
from stream_nb.sources.unpacking import Meter, PackedStream, check_expansion

HEAD_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 19  # With the objects made of it, a block stays in the processor's cache.
_BLOCK_LINES = 2000
_MOST_BLOCK_BYTES = 2 << 20
_PACKED = {".gz", ".bz2", ".xz", ".zst", ".zip"}
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Plain text can pass for the first two, and the others are mostly Windows-1252 in disguise.
_UNLIKELY_ENCODINGS = ("utf-7", "hz", "iso8859-1", "iso8859-15")


@dataclass(frozen=True)
class Stream:
    """The bytes of an input. They can be read once, but `head` can be looked at first."""

    name: str
    suffix: str
    """The suffix of the file's name, in lower case, and without that of any compression."""
    head: bytes
    """The first block, by which the content is recognised."""
    rest: Iterator[bytes]
    progress: Progress
    encoding: str = "utf-8"
    has_bom: bool = False
    _previewed: list[bytes] = field(default_factory=list, init=False)

    def blocks(self) -> Iterator[bytes]:
        """All of the bytes, cut anywhere."""
        return chain([self.head], self._previewed, self.rest)

    def preview(self) -> Self:
        """A copy that can be read first, and uses up nothing. What it reads stays in memory."""

        def rest() -> Iterator[bytes]:
            yield from self._previewed
            for block in self.rest:
                self._previewed.append(block)
                yield block

        return replace(self, rest=rest())

    def line_blocks(self, *, quoted: bool = False) -> Iterator[bytes]:
        """Blocks of whole lines, each line ending in a plain line feed.

        A line over the limit for a record is cut, but stays over it, and begins its block. In a
        table that is `quoted`, only what is outside quotes shows how lines end.
        """
        head = b"".join(self.head.split(b'"')[::2]) if quoted and b"\r" in self.head else self.head
        ends_in_return = head.count(b"\r") > 2 * head.count(b"\n") + 1
        unfinished = bytearray()
        for block in self.blocks():
            if ends_in_return:
                block = block.replace(b"\r", b"\n")
            end = block.rfind(b"\n") + 1
            if end:
                lines = b"".join([unfinished, memoryview(block)[:end]])
                unfinished.clear()
                yield _without_returns(lines) if b"\r" in lines else lines
            if len(unfinished) <= MAX_RECORD_BYTES + 1:
                unfinished += block[end:]
        if unfinished:
            yield bytes(unfinished + b"\n")

    def whole(self) -> bytes:
        """All of the bytes or, if they are over the limit for a record, enough to show that."""
        content = bytearray()
        for block in self.blocks():
            content += block
            if len(content) > MAX_RECORD_BYTES:
                break
        return bytes(content)

    def without_bom(self) -> Self:
        """The stream without the byte order mark of UTF-8, which some editors add."""
        return replace(self, head=self.head.removeprefix(codecs.BOM_UTF8))

    def in_utf8(self, encoding: str | None) -> Self:
        """Recode from the stated or detected encoding. Bytes that it lacks stay invalid."""
        encoding = _checked(encoding) if encoding else self._detected()
        has_bom = self.head.startswith(_BOMS)
        if encoding in ("ascii", "utf-8", "utf-8-sig"):
            return replace(self.without_bom(), has_bom=has_bom)
        blocks = self._recoded(encoding)
        head = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        return replace(self, head=head, rest=blocks, encoding=encoding, has_bom=has_bom)

    def _detected(self) -> str:
        import chardet

        guess = chardet.detect(
            self.head, max_bytes=HEAD_BYTES, exclude_encodings=_UNLIKELY_ENCODINGS
        )
        if not guess["encoding"]:
            raise InputError(
                f"{self.name} is not text ({guess['mime_type']}): unpack it, "
                "save it as CSV, xlsx or JSON Lines, or name its --encoding"
            )
        return _checked(guess["encoding"])

    def _recoded(self, encoding: str) -> Iterator[bytes]:
        try:
            for text in codecs.iterdecode(self.blocks(), encoding, "surrogateescape"):
                yield text.encode(errors="surrogateescape")
        except UnicodeError as error:
            raise InputError(f"{self.name} is not {encoding} ({error}): try --encoding") from None


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report a failure to read. Every unpacking library has error classes of its own."""
    try:
        yield
    except StreamNBError:
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"cannot read {name}: {reason}") from None


def open_file(name: str, resources: ExitStack) -> io.BufferedReader:
    """Open a file for as long as `resources` last. `-` is standard input."""
    with reading(name):
        file: Any = sys.stdin.buffer if name == "-" else resources.enter_context(open(name, "rb"))  # noqa: PTH123, SIM115
    return file if isinstance(file, io.BufferedReader) else io.BufferedReader(file)


def open_archive(name: str, file: io.BufferedReader) -> zipfile.ZipFile | None:
    """The file as a zip archive, if it is one."""
    with reading(name):
        if not file.peek(4).startswith(b"PK\x03\x04"):
            return None
        if not file.seekable():
            raise InputError(f"{name}: a zip or xlsx cannot be read from a pipe; name the file")
        return zipfile.ZipFile(file)


def open_stream(
    name: str, file: io.BufferedReader, archive: zipfile.ZipFile | None = None, *, wait: bool = True
) -> Stream:
    """Begin to unpack a file. Unless told to `wait`, take from a pipe only what has arrived."""
    size = _size(file)
    if size is None:
        _widen_pipe(file)
    packed: Any = PackedStream(file)
    with reading(name):
        inner = _only_member(name, archive) if archive else name
        unpacked: Any = archive.open(inner) if archive else xopen(packed, "rb", threads=0)
    reader = file if unpacked is packed else unpacked
    blocks = _blocks(name, reader.read if size or wait else reader.read1)
    if archive:
        check_expansion(name, archive.getinfo(inner).file_size, size or 0)
    elif reader is not file:
        blocks = Meter(name, packed.bytes_used).checked(blocks, len)
    head = bytearray()
    for block in blocks:
        head += block
        if b"\n" in block or len(head) >= HEAD_BYTES:
            break
    suffix = unpacked_name(inner).suffix.lower()
    return Stream(name, suffix, bytes(head), blocks, lambda: file.tell() / size if size else None)


def is_ready(file: io.BufferedReader) -> bool:
    """Whether a read would return at once."""
    with suppress(io.UnsupportedOperation):  # It is in memory.
        poller = select.poll()  # `select.select` fails once a process has many files open.
        poller.register(file, select.POLLIN)
        return bool(poller.poll(0))
    return True


def unpacked_name(name: str) -> PurePath:
    """A file's name without its folder, and without the suffix of its compression."""
    path = PurePath(name)
    return PurePath(path.stem if path.suffix.lower() in _PACKED else path.name)


def _blocks(name: str, read: Callable[[int], bytes]) -> Iterator[bytes]:
    """Read a file in blocks. Long lines get larger ones, since a batch of few records is costly."""
    with reading(name):
        if head := read(HEAD_BYTES):
            yield head
            line_bytes = len(head) // (head.count(b"\n") + 1)
            size = min(max(_BLOCK_LINES * line_bytes, _BLOCK_BYTES), _MOST_BLOCK_BYTES)
            yield from takewhile(bool, map(read, repeat(size)))


def _without_returns(lines: bytes) -> bytes:
    """Turn CR LF into LF. Deleting a single byte is much quicker, where that does the same."""
    octets = np.frombuffer(lines, np.uint8)
    has_lone_return = ((octets[:-1] == ord("\r")) & (octets[1:] != ord("\n"))).any()
    return lines.replace(b"\r\n", b"\n") if has_lone_return else lines.replace(b"\r", b"")


def _size(file: io.BufferedReader) -> int | None:
    try:
        status = os.fstat(file.fileno())
    except io.UnsupportedOperation:
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def _widen_pipe(file: io.BufferedReader) -> None:
    """Let a pipe hold a whole block. A read gets no more, and Linux's 64 KiB are a costly batch."""
    with suppress(AttributeError, OSError):
        fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, _BLOCK_BYTES)


def _only_member(name: str, archive: zipfile.ZipFile) -> str:
    members = [m for m in archive.namelist() if m[-1:] != "/" and PurePath(m).name[:1] != "."]
    if len(members) != 1:
        raise InputError(
            f"{name} holds {len(members)} files ({', '.join(members[:5])}): "
            "unpack it and name the one to read, or save it as CSV or xlsx"
        )
    return members[0]


def _checked(encoding: str) -> str:
    """Python's name for an encoding of text."""
    try:
        "".encode(encoding)
    except LookupError:
        raise SettingsError(f"--encoding: {encoding} is unknown; try utf-8 or cp1252") from None
    return codecs.lookup(encoding).name
