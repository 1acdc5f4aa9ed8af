"""Plants faults in each Python process that has this folder on its PYTHONPATH.

A mail that says `fault:NAME` then makes its parser fail in that way, and a record that says
`poison:NAME` its decoder. While the file that STREAM_NB_TEST_TRUCE names exists, nothing fails.
STREAM_NB_TEST_DEADLINE sets the watchdog's deadline.
"""

import ctypes
import importlib.abc
import importlib.machinery
import os
import re
import sys
import time
from pathlib import Path


class Panic(BaseException):
    """As a compiled library raises."""


def strike(data, word):
    if not (found := re.search(word + rb":(\w+)", data)):
        return
    if Path(os.environ.get("STREAM_NB_TEST_TRUCE", "/no/truce")).exists():
        return
    match found[1]:
        case b"crash":
            ctypes.string_at(0)
        case b"abort":
            os.abort()
        case b"panic":
            raise Panic
        case b"sleep":
            time.sleep(1e6)
        case b"spin":  # It holds the GIL, and heeds no signal handler.
            sum(range(1 << 62))
        case b"hog":
            hoard = [b"x" * (1 << 24) for _ in range(100)]
            del hoard


def in_mail_parser(module):
    parse = module.parse_email_tree
    module.parse_email_tree = lambda raw, **more: strike(raw, b"fault") or parse(raw, **more)


def in_decoder(module):
    decode = module.Decoder.decode

    def faulty(self, records, *more, **options):
        for index, value in enumerate(records.values):
            if value and b"poison:" in value and index not in records.problems:
                strike(value, b"poison")
        return decode(self, records, *more, **options)

    module.Decoder.decode = faulty


def in_watchdog(module):
    if seconds := os.environ.get("STREAM_NB_TEST_DEADLINE"):
        module.STALLED_SECONDS = 2.0
        module.DEADLINE_SECONDS = float(seconds)


PLANTS = {
    "fast_mail_parser": in_mail_parser,
    "stream_nb.serde.decoder": in_decoder,
    "stream_nb.watchdog": in_watchdog,
}


class Planter(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name not in PLANTS:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: execute(module) or PLANTS[name](module)
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, Planter())
