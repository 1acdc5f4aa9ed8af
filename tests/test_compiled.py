"""The caches of compiled kernels and modules."""

import os
import pickle
import subprocess
import sys

import numba
import pytest

from tests.commands import invoke

HASH_AN_ID = """
import logging
from stream_nb.labels.keys import id_keys
logging.basicConfig(level=logging.INFO)
print(id_keys(["m1"]))
"""
RENAMED_TYPE = b"cstream_nb.models.layout\nGone\n."


@pytest.mark.parametrize(
    ("suffix", "content"),
    [("nbi", pickle.dumps(numba.__version__) + RENAMED_TYPE), ("nbi", b""), ("nbc", b"torn")],
    ids=["after an upgrade", "an empty index", "torn code"],
)
def test_a_cache_that_cannot_be_read_is_made_again(tmp_path, suffix, content):
    def run():
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", HASH_AN_ID]
        done = subprocess.run(command, env=variables, capture_output=True, check=True)
        return done.stdout, b"Compiling" in done.stderr

    key, _ = run()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(content)
    assert [run(), run()] == [(key, True), (key, False)]


def test_compile_leaves_bytecode_where_python_would_write_none(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path))
    invoke("compile")
    assert len(list(tmp_path.rglob("stream_nb/kafka/worker/session.*.pyc"))) == 1
