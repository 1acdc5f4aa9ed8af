"""`pick`'s work: choosing the rows whose labels would teach a model the most."""

import logging
import pickle
import re
import unicodedata
from array import array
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
    """Yield a function that takes scored records, and then write the `size` least sure of them.

    Each row gets the `top` likeliest classes and an empty `label`. `seen` has the keys of texts
    to pass over, and `seed` decides among rows that are equally unsure.
    """
    added = [*ranked_columns(top), "label"]
    with table_writer(path, added, source) as add, TemporaryFile() as spool:
        pool = _Pool(spool, seen)

        def deliver(records: Records, outcome: Outcome) -> None:
            rows = predicted_rows(source, records, outcome, top, added)
            margins = [margin for scores in outcome.scores for margin in _margins(scores.proba)]
            for i, margin in zip(outcome.answered.tolist(), margins, strict=True):
                pool.add(rows[i], outcome.messages.texts[i], margin)

        yield deliver
        if not pool:
            which = " that an earlier round lacks" if pool.had_texts else ""
            raise InputError(f"{source.name} has no text{which}")
        picked = _varied(pool.least_sure_first(seed), size)
        add(picked)
    log.info("Wrote %s: %s of %s new texts.", path, f"{len(picked):,}", f"{len(pool):,}")


class _Pool:
    """The rows that may be picked, one for each text. They wait on disk, in `spool`."""

    def __init__(self, spool: IO[bytes], seen: set[int]) -> None:
        self._spool = spool
        self._seen = set(seen)
        self._places = array("q")
        self._margins = array("d")
        self.had_texts = False
        """Whether any row had a text, even one that has been seen."""

    def __len__(self) -> int:
        return len(self._places)

    def add(self, row: Row, content: Content, margin: float) -> None:
        """Keep a row, unless its text is blank or has been seen."""
        excerpt = near_copies.excerpt(text_of(content))
        if not excerpt.strip():
            return
        self.had_texts = True
        if (key := _key(content)) in self._seen:
            return
        self._seen.add(key)
        self._places.append(self._spool.tell())
        self._margins.append(margin)
        pickle.dump((row, excerpt), self._spool)

    def least_sure_first(self, seed: int) -> Iterator[tuple[Row, str]]:
        """Each row, with the start of its text."""
        ties = np.random.default_rng(seed).random(len(self))
        for i in np.lexsort((ties, np.asarray(self._margins))):
            self._spool.seek(self._places[i])
            yield pickle.load(self._spool)


def _varied(candidates: Iterable[tuple[Row, str]], size: int) -> list[Row]:
    """The first `size` rows that are no near-copies of each other.

    If those are too few, near-copies follow: texts that all fill in one long form look like copies.
    """
    picked: list[Row] = []
    copies: list[Row] = []
    sketches: list[near_copies.Sketch] = []
    for row, excerpt in candidates:
        sketch = near_copies.sketch(excerpt)
        if near_copies.nearest(sketch, sketches) is None:
            picked.append(row)
            sketches.append(sketch)
        elif len(copies) < size:
            copies.append(row)
        if len(picked) == size:
            return picked
    if copies:
        log.info("Too few texts are unlike each other, so the last rows are near-copies.")
    return [*picked, *copies][:size]


def _margins(proba: Floats) -> list[float]:
    """By how much each row's likeliest class leads the next. With no rival, nothing is sure."""
    if proba.shape[1] < 2:
        return [0.0] * len(proba)
    ranked = np.partition(proba, -2, axis=1)
    return list((ranked[:, -1] - ranked[:, -2]).tolist())


def _key(content: Content) -> int:
    """A hash of a text's words alone, since a spreadsheet may change its blanks and quotes."""
    text = unicodedata.normalize("NFKC", str(text_of(content)))
    words = " ".join(_WORD.findall(text.casefold())) or text.strip("' \r\n")
    return xxh3_64_intdigest(words.encode("utf-8", "surrogatepass"))
