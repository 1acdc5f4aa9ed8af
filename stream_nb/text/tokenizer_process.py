"""A tokenizer in a process of its own. Reading mail holds the GIL, so threads cannot share it.

The two processes exchange pickles over pipes. The child ends as soon as its input does, so it does
not outlive a parent that is killed.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from stream_nb.messages import Content
from stream_nb.settings import ModelSettings
from stream_nb.text.alphabet import shared_alphabet
from stream_nb.text.tokenizer import Tokenizer
from stream_nb.text.tokens import Tokens

_PIPE_BYTES = 1 << 20
"""Room for a whole request, so that neither side waits for the other to get the GIL."""
GONE = (OSError, EOFError, pickle.UnpicklingError)
"""What is raised once the other process has ended."""


class TokenizerProcess:
    """Starts the child, and waits until it is ready. It serves one thread at a time."""

    def __init__(self, settings: ModelSettings) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            bufsize=_PIPE_BYTES,
            pipesize=_PIPE_BYTES,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # The parent meets any failure again, and reports it.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the parent, which first finishes its batch.
        )
        self._ask(settings)

    def scan(self, contents: Sequence[Content]) -> Tokens:
        """Do as `Tokenizer.scan` does."""
        tokens: Tokens = self._ask(contents)
        shared_alphabet().learn(tokens.leads)
        return tokens

    def close(self) -> None:
        """End the child."""
        with suppress(OSError), self._child:
            self._child.kill()

    def _ask(self, request: object) -> Any:
        assert self._child.stdin
        assert self._child.stdout
        _send(request, self._child.stdin)
        return pickle.load(self._child.stdout)


def _send(value: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(value, protocol=4))  # With 5, arrays would come back as views.
    pipe.flush()


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    tokenizer = Tokenizer(pickle.load(requests))
    _send("ready", replies)
    while True:
        tokens = tokenizer.scan(pickle.load(requests))
        used = tokens.lead_bounds[-1] if len(tokens.lead_bounds) else 0
        _send(tokens._replace(leads=tokens.leads[:used]), replies)


if __name__ == "__main__":
    with suppress(*GONE):
        _serve(sys.stdin.buffer, sys.stdout.buffer)
