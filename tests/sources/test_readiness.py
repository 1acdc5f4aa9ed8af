"""Whether a pipe has more to read, in a process with many files open."""

import fcntl
import os

from stream_nb.cli.process import allow_many_files
from stream_nb.sources.streams import is_ready


def test_a_pipe_with_a_high_number_is_ready_once_it_has_data():
    allow_many_files()
    low, writing = os.pipe()
    with os.fdopen(low, "rb"), os.fdopen(fcntl.fcntl(low, fcntl.F_DUPFD, 1024), "rb") as pipe:
        assert not is_ready(pipe)
        os.write(writing, b"a")
        assert is_ready(pipe)
    os.close(writing)
