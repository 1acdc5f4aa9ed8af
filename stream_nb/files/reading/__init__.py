"""One reader for every command that takes a file."""

from stream_nb.files.reading.opening import open_source
from stream_nb.files.reading.source import Source

__all__ = ["Source", "open_source"]
