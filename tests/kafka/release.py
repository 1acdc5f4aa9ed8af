"""The releases of stream-nb, from git's history, for the tests of an upgrade."""

import io
import subprocess
import tarfile

from tests.kafka.broker import cached
from tests.kafka.harness import ROOT

RELEASES = {1: "7a063f7", 2: "5304eea"}
"""The commit of each release, by the version of the formats that it stored."""
NEWEST = max(RELEASES)


def release_source(version):
    """A folder with a release's package. It is kept, and so are the kernels compiled in it."""
    commit = RELEASES[version]

    def extract(scratch):
        command = ["git", "archive", commit, "stream_nb"]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(scratch / "source", filter="data")
        return scratch / "source"

    return cached(f"release-{commit}", extract)
