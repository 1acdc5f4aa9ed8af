"""The released stream-nb, from git's history, for the tests of an upgrade."""

import io
import subprocess
import tarfile

from tests.kafka.broker import cached
from tests.kafka.harness import ROOT

RELEASE = "7a063f7"


def release_source():
    """A folder with the release's package. It is kept, and so are the kernels compiled in it."""

    def extract(scratch):
        command = ["git", "archive", RELEASE, "stream_nb"]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(scratch / "source", filter="data")
        return scratch / "source"

    return cached(f"release-{RELEASE}", extract)
