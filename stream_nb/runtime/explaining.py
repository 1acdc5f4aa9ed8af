"""Explaining every answer of a batch. Two threads share the wording, which costs the most."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import orjson

from stream_nb.labels import Plan
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.counting.steps import Scores
from stream_nb.models.decision import Decider
from stream_nb.models.explain import run_explaining
from stream_nb.text import Tokenizer, Tokens
from stream_nb.text.spelling import Spelling

WORDS_EXPLAINED = 20
_THREADS = 2  # Much of their work holds the GIL, so more would only wait.
_FEWEST_SHARED = 200
_LARGEST_PART = 2500


class Explainer:
    """Runs a plan's steps, and explains its predictions. `tokenizer` gives each thread its own."""

    def __init__(self, decider: Decider, tokenizer: Callable[[], Tokenizer]) -> None:
        self._decider = decider
        self._tokenizer = tokenizer
        self._threads = ThreadPoolExecutor(_THREADS, "explain")

    def run(
        self, model: CountingModel, plan: Plan, contents: list[Any], tokens: Tokens
    ) -> tuple[list[Scores], list[orjson.Fragment]]:
        """Take the steps, and return the scores and the explanation of each of `contents`."""
        parts = _even_parts(len(contents))
        for_each: Callable[..., Iterator[Any]] = self._threads.map if len(parts) > 1 else map

        def spell(part: range) -> Spelling:
            return self._tokenizer().spell_batch(contents[part.start : part.stop])

        def write(part: range, spelling: Spelling) -> list[orjson.Fragment]:
            return list(map(orjson.Fragment, findings.as_json(part, spelling, WORDS_EXPLAINED)))

        spellings = for_each(spell, parts)  # The threads do this while the model runs.
        scored, findings = run_explaining(model, tokens, plan.steps, plan.labels, self._decider)
        return scored, list(chain.from_iterable(for_each(write, parts, spellings)))

    def close(self) -> None:
        """End the threads."""
        threads = self._threads
        self._threads = ThreadPoolExecutor(_THREADS, "explain")  # It has none until it is used.
        threads.shutdown()


def _even_parts(count: int) -> list[range]:
    """Cut a batch into parts that fit the processor's cache, and give each thread as many."""
    if count < _FEWEST_SHARED:
        return [range(count)] if count else []
    parts = _THREADS * math.ceil(count / _LARGEST_PART / _THREADS)
    return [range(count * i // parts, count * (i + 1) // parts) for i in range(parts)]
