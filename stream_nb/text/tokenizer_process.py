"""A tokenizer in a process of its own. Reading mail holds the GIL, so threads cannot share it.

The two processes exchange pickles over pipes. The child ends as soon as its input does, so it does
not outlive a parent that is killed.
"""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from stream_nb.messages import Content
from stream_nb.processes import mail_reader
from stream_nb.settings import ModelSettings
from stream_nb.text.alphabet import shared_alphabet
from stream_nb.text.tokenizer import Tokenizer
from stream_nb.text.tokens import Tokens

GONE = (OSError, EOFError, pickle.UnpicklingError)
"""What is raised once the other process has ended."""


class TokenizerProcess:
    """Takes a child process, and waits until it is ready. It serves one thread at a time."""

    def __init__(self, settings: ModelSettings) -> None:
        self._child = mail_reader()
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


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """Be the child: answer each request, until the parent is gone."""
    Tokenizer(ModelSettings(mail=True))  # Load the kernels, while the parent may still be starting.
    with suppress(*GONE):
        tokenizer = Tokenizer(pickle.load(requests))
        _send("ready", replies)
        while True:
            tokens = tokenizer.scan(pickle.load(requests))
            used = tokens.lead_bounds[-1] if len(tokens.lead_bounds) else 0
            _send(tokens._replace(leads=tokens.leads[:used]), replies)
