"""The released stream-nb, from git's history, for the tests of an upgrade."""

import io
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.kafka.broker import cache
from tests.kafka.harness import ROOT

RELEASE = "7a063f7"


def release_source():
    """A folder with the release's package. It is kept, and so are the kernels compiled in it."""
    folder = cache().parent / f"release-{RELEASE}"
    if not folder.exists():
        command = ["git", "archive", RELEASE, "stream_nb"]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            with tarfile.open(fileobj=io.BytesIO(archive)) as files:
                files.extractall(Path(scratch, "source"), filter="data")
            Path(scratch, "source").rename(folder)
    return folder
