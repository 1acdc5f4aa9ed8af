"""One reader for every command that takes a file."""

from stream_nb.files.reading.mixing import Mix, interleave
from stream_nb.files.reading.opening import open_source
from stream_nb.files.reading.source import Source, with_mail

__all__ = ["Mix", "Source", "interleave", "open_source", "with_mail"]
