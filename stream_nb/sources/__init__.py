"""One reader for every command that takes a file."""

from stream_nb.sources.mixing import Mix, interleave
from stream_nb.sources.opening import open_source
from stream_nb.sources.source import Source, with_mail

__all__ = ["Mix", "Source", "interleave", "open_source", "with_mail"]
