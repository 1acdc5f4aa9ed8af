"""Run the compiled scanner: feed it text, and give it room when it asks."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stream_nb.errors import InputError
from stream_nb.jit.compiler import unchecked
from stream_nb.jit.types import Hashes, Indices
from stream_nb.text import scanner_kernel
from stream_nb.text.alphabet import shared_alphabet
from stream_nb.text.features import Buffers
from stream_nb.text.recipes import FieldRecipe, as_array
from stream_nb.text.scanner_kernel import (
    BOUNDS,
    COUNTED,
    FIRST_FIELD,
    FIRST_HASH,
    FIRST_SPELLED,
    LEAD_BOUNDS,
    NOTHING,
    RECIPE_ROW,
    START,
)
from stream_nb.text.tokens import LEAD_LENGTH, Tokens
from stream_nb.text.words import LONGEST_LIGATURE, WORD, Array

_CHUNK = 1 << 18
"""Characters encoded at a time: few enough to still be in the processor's cache when scanned."""
_SMALL = 1024
_KEPT_BYTES = 32 << 20
"""A buffer that a long text grew past this is given back."""
_NO_STOP_WORDS = np.zeros(0, np.uint64)


class FieldBatch(NamedTuple):
    """The fields of a batch of messages, one message after another."""

    texts: Sequence[Any]
    recipe_rows: Sequence[int] | int
    """Which of the scanner's recipes each text is read by."""
    first_fields: Sequence[int] | Array
    """Where each message's fields start among the texts, and where the last one's end."""

    @staticmethod
    def of_texts(texts: Sequence[Any]) -> "FieldBatch":
        """Make each text a message, which is read by the first recipe."""
        return FieldBatch(texts, 0, np.arange(len(texts) + 1))


class Scanner:
    """Finds the features of fields, each by one of its recipes.

    Its buffers serve one thread at a time. `stop_words` are the hashes of whole words, ascending.
    """

    def __init__(
        self,
        recipes: list[FieldRecipe],
        stop_words: Hashes = _NO_STOP_WORDS,
        *,
        spelling: bool = False,
    ) -> None:
        self._recipes = recipes
        self._alphabet = shared_alphabet()
        self._constants = self._alphabet.rows, as_array(recipes), stop_words
        self._small_buffers = self._buffers = Buffers(
            letters=np.empty(_SMALL, np.uint32),
            sums=np.empty(_SMALL, np.uint64),
            words=np.empty(_SMALL, WORD),
            slots=np.empty(_SMALL, np.uint64),
            hashes=np.empty(_SMALL, np.uint64),
            spans=np.empty(_SMALL if spelling else 0, np.int64),
            spelled=np.empty(0, np.uint32),
        )
        # What `scan_text` uses again for every text.
        self._message, self._field, self._lead = _lay_out(FieldBatch.of_texts([" " * LEAD_LENGTH]))
        self._tokens = self._as_tokens(self._buffers.hashes, self._message, self._lead)
        self._field_starts = self._field[START].data  # Quicker to write to than an array.
        self._last_text: str | None = None
        self._last_tokens = self._tokens
        arguments = self._message, self._field, 0, 1, *self._constants, self._buffers, self._lead
        self._kernel = unchecked(scanner_kernel.scan, b"", *arguments)

    def scan(self, batch: FieldBatch) -> Tokens:
        """Hash a batch, into arrays of its own. Raise TypeError if a text is no string."""
        self._last_text = None
        messages, fields, leads = _lay_out(batch)
        self._run_in_chunks(batch, messages, fields, leads)
        buffer = self._buffers.hashes
        count = messages[BOUNDS, -1]
        if count > _SMALL + len(buffer) // 4:  # A new buffer costs less than a copy.
            self._use(self._buffers._replace(hashes=np.empty_like(buffer)))
            hashes = buffer[:count]
        else:
            hashes = buffer[:count].copy()
        self._release_buffers()
        return self._as_tokens(hashes, messages, leads)

    def scan_text(self, text: str) -> Tokens:
        """Hash one text by the first recipe, into arrays that are valid until the next call.

        A text is often predicted and then learned. So the same string twice in a row gets the very
        same `Tokens`, by which a model can tell.
        """
        if text is self._last_text:
            return self._last_tokens
        self._last_text = None
        if len(text) < _CHUNK:
            self._field_starts[1] = len(text)
            utf32 = text.encode("utf-32", "surrogatepass")
            alphabet, recipes, stop_words = self._constants
            _, lack, _ = self._kernel(
                utf32, self._message, self._field, 0, 1,
                alphabet, recipes, stop_words, self._buffers, self._lead,
            )  # fmt: skip
            if lack == NOTHING:
                self._last_text = text
                self._last_tokens = tuple.__new__(Tokens, self._tokens)
                return self._last_tokens
        return self.scan(FieldBatch.of_texts([text]))

    def spell(self, batch: FieldBatch) -> tuple[Array, Indices, Indices]:
        """Say where each of the hashes that `scan` gives stands in the batch's texts.

        Returns their letters and, for each hash, its span of those and the row of its recipe.
        """
        speller = self._speller
        messages, fields, leads = _lay_out(batch)
        letters = np.empty(LONGEST_LIGATURE * fields[START, -1], np.uint32)
        speller._buffers = speller._buffers._replace(spelled=letters)
        speller._run_in_chunks(batch, messages, fields, leads)
        spans = speller._buffers.spans[: fields[FIRST_HASH, -1]].copy()
        speller._release_buffers()
        recipe_rows = fields[RECIPE_ROW, :-1].repeat(np.diff(fields[FIRST_HASH]))
        return letters[: fields[FIRST_SPELLED, -1]], spans, recipe_rows

    @cached_property
    def _speller(self) -> "Scanner":
        return Scanner(self._recipes, self._constants[2], spelling=True)

    def _run_in_chunks(
        self, batch: FieldBatch, messages: Array, fields: Array, leads: Array
    ) -> None:
        starts = fields[START, messages[FIRST_FIELD]]
        cuts = starts.searchsorted(np.arange(_CHUNK, starts[-1], _CHUNK)).tolist()
        for first, last in pairwise([0, *cuts, len(starts) - 1]):
            texts = batch.texts[messages[FIRST_FIELD, first] : messages[FIRST_FIELD, last]]
            self._run("".join(texts), messages, fields, first, last, leads)

    def _run(
        self, chunk: str, messages: Array, fields: Array, first: int, last: int, leads: Array
    ) -> None:
        """Call the kernel until it has scanned the messages that `chunk` holds."""
        utf32 = chunk.encode("utf-32", "surrogatepass")
        while True:
            first, lack, amount = self._kernel(
                utf32, messages, fields, first, last, *self._constants, self._buffers, leads
            )
            if lack == NOTHING:
                return
            if lack == scanner_kernel.CHARACTERS:
                self._alphabet.learn(np.frombuffer(utf32, np.uint32))
            else:
                self._grow(
                    lack, amount, messages[BOUNDS, first] if lack == scanner_kernel.HASHES else 0
                )

    def _grow(self, index: int, size: int, keep: int) -> None:
        """Replace one of the buffers by a larger one that has its first `keep` items."""
        buffers = list(self._buffers)
        old = buffers[index]
        buffers[index] = np.empty(max(size, 2 * len(old)), old.dtype)
        buffers[index][:keep] = old[:keep]
        grown = Buffers(*buffers)
        if index == scanner_kernel.HASHES and len(grown.spans):
            grown = grown._replace(spans=np.empty(len(grown.hashes), np.int64))
            grown.spans[:keep] = self._buffers.spans[:keep]
        self._use(grown)

    def _release_buffers(self) -> None:
        if any(buffer.nbytes > _KEPT_BYTES for buffer in self._buffers):
            self._use(self._small_buffers)

    def _use(self, buffers: Buffers) -> None:
        self._buffers = buffers
        self._tokens = self._tokens._replace(hashes=buffers.hashes)

    def _as_tokens(self, hashes: Hashes, messages: Array, leads: Array) -> Tokens:
        if not self._recipes[0].unmasks:
            return Tokens(hashes, messages[BOUNDS])
        counted = messages[COUNTED, :-1]
        return Tokens(hashes, messages[BOUNDS], leads, messages[LEAD_BOUNDS], counted=counted)


def _lay_out(batch: FieldBatch) -> tuple[Array, Array, Array]:
    """Make the kernel's `messages`, `fields` and `leads` for a batch."""
    messages = np.zeros((4, len(batch.first_fields)), np.int64)
    messages[FIRST_FIELD] = batch.first_fields
    count = len(batch.texts)
    fields = np.zeros((4, count + 1), np.int64)
    np.fromiter(map(len, batch.texts), np.int64, count).cumsum(out=fields[START, 1:])
    fields[RECIPE_ROW, :count] = batch.recipe_rows
    letters = LONGEST_LIGATURE * fields[START, count] + count
    leads = np.empty(min(letters, LEAD_LENGTH * (len(batch.first_fields) - 1)), np.uint32)
    return messages, fields, leads


def not_text(value: object) -> InputError:
    """Make the error for a message that is no text."""
    return InputError(f"a text must be a string, not {type(value).__name__}")
