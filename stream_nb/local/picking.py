"""`pick`'s work: choosing the rows whose labels would teach a model the most."""

import logging
import pickle
import re
import unicodedata
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_nb.errors import InputError
from stream_nb.jit.types import Floats
from stream_nb.local.job import Deliver
from stream_nb.local.tables.predictions import predicted_rows, ranked_columns
from stream_nb.local.tables.writer import table_writer
from stream_nb.messages import Content, Records, text_of
from stream_nb.runtime import Outcome
from stream_nb.settings import Config
from stream_nb.sources import Source, open_source
from stream_nb.text import near_copies

log = logging.getLogger(__name__)

Row = dict[str, Any]
Queue = Iterator[tuple[Row, str]]
"""The rows of one verdict, the least sure first, each with the start of its text."""

_WORD = re.compile(r"[^\s\x00-/:-@\[-`{-\xbf\u2000-\u206f\ufffd-\uffff]+")
"""Anything but blanks, controls and common punctuation. `\\w` would drop Thai and Hindi vowels."""


def texts_in(paths: Iterable[str], config: Config) -> set[int]:
    """The keys of the texts in earlier rounds' tables, whether they were labelled or not."""
    reading = config.stating(format=None, encoding=None).reading
    keys: set[int] = set()
    for path in paths:
        with open_source(path, reading) as source:
            decoder = source.decoder(reading)
            for records in source.batches:
                keys.update(_key(text) for text in decoder.decode(records).texts if text)
    return keys


@contextmanager
def round_table(
    path: Path, source: Source, *, size: int, top: int, seen: set[int], seed: int
) -> Iterator[Deliver]:
    """Yield a function that takes scored records, and then write the least sure of each verdict.

    Each of the `size` rows gets the `top` likeliest classes and an empty `label`. `seen` has the
    keys of texts to pass over, and `seed` decides among rows that are equally unsure.
    """
    added = [*ranked_columns(top), "label"]
    with table_writer(path, added, source) as add, TemporaryFile() as spool:
        pool = _Pool(spool, seen)

        def deliver(records: Records, outcome: Outcome) -> None:
            rows = predicted_rows(source, records, outcome, top, added)
            leads = [lead for scores in outcome.scores for lead in _leads(scores.proba)]
            for i, lead in zip(outcome.answered.tolist(), leads, strict=True):
                pool.add(rows[i], outcome.messages.texts[i], *lead)

        yield deliver
        if not pool:
            which = " that an earlier round lacks" if pool.had_texts else ""
            raise InputError(f"{source.name} has no text{which}")
        picked = _in_turns(pool.queues(seed), size)
        add(picked)
    log.info("Wrote %s: %s of %s new texts.", path, f"{len(picked):,}", f"{len(pool):,}")


class _Pool:
    """The rows that may be picked, one for each text. They wait on disk, in `spool`."""

    def __init__(self, spool: IO[bytes], seen: set[int]) -> None:
        self._spool = spool
        self._seen = set(seen)
        self._places = array("q")
        self._verdicts = array("q")
        self._margins = array("d")
        self.had_texts = False
        """Whether any row had a text, even one that has been seen."""

    def __len__(self) -> int:
        return len(self._places)

    def add(self, row: Row, content: Content, verdict: int, margin: float) -> None:
        """Keep a row, unless its text is blank or has been seen."""
        excerpt = near_copies.excerpt(text_of(content))
        if not excerpt.strip():
            return
        self.had_texts = True
        if (key := _key(content)) in self._seen:
            return
        self._seen.add(key)
        self._places.append(self._spool.tell())
        self._verdicts.append(verdict)
        self._margins.append(margin)
        pickle.dump((row, excerpt), self._spool)

    def queues(self, seed: int) -> list[Queue]:
        """A queue for each verdict. The one with the least sure row comes first."""
        ties = np.random.default_rng(seed).random(len(self))
        places: dict[int, list[int]] = defaultdict(list)
        for i in np.lexsort((ties, np.asarray(self._margins))):
            places[self._verdicts[i]].append(self._places[i])
        return [map(self._read, own) for own in places.values()]

    def _read(self, place: int) -> tuple[Row, str]:
        self._spool.seek(place)
        row, excerpt = pickle.load(self._spool)
        return row, excerpt


def _in_turns(queues: Iterable[Queue], size: int) -> list[Row]:
    """Take a row from each queue in turn, until there are `size` that are no near-copies.

    The least sure rows of all would never show a class that the model takes firmly for another.
    If the rows are too few, near-copies follow: texts that fill in one long form look like copies.
    """
    picked: list[Row] = []
    copies: list[Row] = []
    sketches: list[near_copies.Sketch] = []
    waiting = deque(queues)
    while waiting and len(picked) < size:
        queue = waiting.popleft()
        for row, excerpt in queue:
            sketch = near_copies.sketch(excerpt)
            if near_copies.nearest(sketch, sketches) is None:
                picked.append(row)
                sketches.append(sketch)
                waiting.append(queue)
                break
            if len(copies) < size:
                copies.append(row)
    if copies and len(picked) < size:
        log.info("Too few texts are unlike each other, so the last rows are near-copies.")
    return [*picked, *copies][:size]


def _leads(proba: Floats) -> list[tuple[int, float]]:
    """Each row's likeliest class, and its margin over the next. With no rival, nothing is sure."""
    if proba.shape[1] < 2:
        return [(0, 0.0)] * len(proba)
    ranked = np.partition(proba, -2, axis=1)
    margins = ranked[:, -1] - ranked[:, -2]
    return list(zip(proba.argmax(axis=1).tolist(), margins.tolist(), strict=True))


def _key(content: Content) -> int:
    """A hash of a text's words alone, since a spreadsheet may change its blanks and quotes."""
    text = unicodedata.normalize("NFKC", str(text_of(content)))
    words = " ".join(_WORD.findall(text.casefold())) or text.strip("' \r\n")
    return xxh3_64_intdigest(words.encode("utf-8", "surrogatepass"))
