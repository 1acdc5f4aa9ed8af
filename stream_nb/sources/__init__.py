"""Reading files: one reader for every command that takes a file, a folder or a pipe."""

from stream_nb.sources.mixing import Mix, interleave
from stream_nb.sources.opening import open_source
from stream_nb.sources.source import Source, with_mail
from stream_nb.sources.typed import open_rows

__all__ = ["Mix", "Source", "interleave", "open_rows", "open_source", "with_mail"]
