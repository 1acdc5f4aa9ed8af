"""The scanner's kernel: it takes each field of each message through the stages.

The stages are in `words`, `disguises` and `features`. The kernel allocates nothing, so when it
lacks something it says what, and `scanner.Scanner` calls it again from the same message.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy import uint64

from stream_nb.jit.compiler import helper, kernel
from stream_nb.jit.intrinsics import move
from stream_nb.text.disguises import copy_unstyled, drop_filler, join_pieces
from stream_nb.text.features import Buffers, most_features, put_features, put_guesses
from stream_nb.text.tokens import LEAD_LENGTH
from stream_nb.text.words import (
    FLAG_HALF,
    LONGEST_LIGATURE,
    MARK,
    ONE,
    PADDING,
    SPACE,
    STYLED,
    Array,
    copy_printable,
    copy_visible,
    cut,
    discount_marks,
    drop_stop_words,
    hash_words,
    split,
)

# What `scan` can lack: room in the buffer of that index, or a character's row in the alphabet.
LETTERS, SUMS, WORDS, SLOTS, HASHES, CHARACTERS, NOTHING = range(7)

# The rows of `messages`, which has a column for each message and one more.
FIRST_FIELD, BOUNDS, LEAD_BOUNDS, COUNTED = range(4)
# The rows of `fields`: where each field starts among the characters, its row in `recipes` and,
# if there are spans, where it starts among the hashes and in `buffers.spelled`.
START, RECIPE_ROW, FIRST_HASH, FIRST_SPELLED = range(4)

LONGEST_SCORED = 1 << 20
"""Of a field with more characters, the middle is left out, so that memory stays bounded."""
_LONGEST_IN_LEAD = 40
_LEAD_TAIL = 140


def _view_as_points(_context: Any, bytes_type: Any) -> Any:
    """`np.frombuffer(bytes, np.uint32)`, which as numba has it needs reference counting."""
    array_type = numba.types.Array(numba.uint32, 1, "C", readonly=True)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        source = context.make_array(bytes_type)(context, builder, arguments[0])
        view = context.make_array(array_type)(context, builder)
        four = context.get_constant(numba.intp, 4)
        data = builder.bitcast(source.data, view.data.type)
        shape = [builder.udiv(source.nitems, four)]
        context.populate_array(
            view, data=data, shape=shape, strides=[four], itemsize=four, meminfo=None
        )
        return view._getvalue()

    return array_type(bytes_type), generate


_as_points = intrinsic(_view_as_points)


@kernel
def scan(
    utf32: bytes,
    messages: Array,
    fields: Array,
    first: int,
    last: int,
    alphabet: Array,
    recipes: Array,
    stop_words: Array,
    buffers: Buffers,
    leads: Array,
) -> tuple[int, int, int]:
    """Scan the messages from `first` up to `last`, with whose fields `utf32` ends.

    Return the message at which it stopped, what was lacking there, and how much of it is needed.
    Only a message's last field can have features that are scored but not counted.
    """
    points = _as_points(utf32)
    origin = fields[START, messages[FIRST_FIELD, last]] - len(points)
    for i in range(first, last):
        end = counted_end = messages[BOUNDS, i]
        lead = leads[messages[LEAD_BOUNDS, i] :][:LEAD_LENGTH]
        lead_length = 0
        for field in range(messages[FIRST_FIELD, i], messages[FIRST_FIELD, i + 1]):
            text = points[fields[START, field] - origin : fields[START, field + 1] - origin]
            recipe = recipes[fields[RECIPE_ROW, field]]
            lack, length = _read_letters(text, alphabet, recipe, buffers)
            if lack != NOTHING:
                return i, lack, length
            count = _find_words(alphabet, recipe, stop_words, buffers, length)
            lack, counted_end, end = _hash_field(alphabet, recipe, buffers, count, length, end)
            if lack != NOTHING:
                return i, lack, end
            if len(buffers.spans):
                _keep_spelling(buffers, fields, field, length, end)
            if recipe.unmasks:
                lead_length = _fill_lead(lead, lead_length, buffers.letters, buffers.words[:count])
        messages[BOUNDS, i + 1] = end
        messages[COUNTED, i] = counted_end - messages[BOUNDS, i]
        messages[LEAD_BOUNDS, i + 1] = messages[LEAD_BOUNDS, i] + lead_length
    return last, NOTHING, 0


@helper
def _read_letters(text: Array, alphabet: Array, recipe: Any, buffers: Buffers) -> tuple[int, int]:
    """Fill `buffers.letters`. Return NOTHING and their number, or what is lacking."""
    letters = buffers.letters
    length = len(text)
    if len(letters) < length * LONGEST_LIGATURE + PADDING:
        return LETTERS, length * LONGEST_LIGATURE + PADDING
    if not copy_printable(text, letters):
        length, kinds = copy_visible(text, alphabet, letters)
        if length < 0:
            return CHARACTERS, 0
        if recipe.unmasks and kinds & (STYLED | FLAG_HALF):
            unstyled = letters[len(letters) - len(text) :]  # `copy_visible` never catches up.
            copy_unstyled(text, alphabet, unstyled)
            length, _ = copy_visible(unstyled, alphabet, letters)
    if not recipe.unmasks and length > recipe.limit:
        length = cut(letters[:length], alphabet, recipe.kept, recipe.limit)
    elif recipe.unmasks and length > LONGEST_SCORED:
        half = LONGEST_SCORED // 2
        move(letters[half:LONGEST_SCORED], letters[length - half : length])
        length = LONGEST_SCORED
    if len(buffers.sums) <= length:
        return SUMS, length + 1
    most_words = 2 + (length if recipe.unmasks else min(length, recipe.limit))
    if len(buffers.words) < most_words:
        return WORDS, most_words
    return NOTHING, length


@helper
def _find_words(
    alphabet: Array, recipe: Any, stop_words: Array, buffers: Buffers, length: int
) -> int:
    """Fill `buffers.words` from so many letters, and return their number."""
    letters = buffers.letters
    words = buffers.words
    for i in range(PADDING):
        letters[length + i] = SPACE
    count = split(letters[: length + 1], alphabet, uint64(recipe.kept), buffers.sums, words)
    if len(stop_words):
        hash_words(letters, alphabet, length, buffers.sums, words[:count])
        count = drop_stop_words(stop_words, words[:count])
    kinds = hash_words(letters, alphabet, recipe.stem, buffers.sums, words[:count])
    if recipe.unmasks:
        if kinds & MARK:
            discount_marks(letters, alphabet, words[:count])
        count = drop_filler(words[:count])
        count = join_pieces(letters, alphabet, recipe.stem, words[:count], buffers.sums)
    return count


@helper
def _hash_field(
    alphabet: Array, recipe: Any, buffers: Buffers, count: int, length: int, start: int
) -> tuple[int, int, int]:
    """Write a field's features from `start` on.

    Return NOTHING, the end of the counted features and the end of all; or what is lacking, and
    last how much of it is needed.
    """
    most = start + most_features(
        recipe, count, length if recipe.unmasks else min(length, recipe.limit)
    )
    if len(buffers.hashes) < most:
        return HASHES, 0, most
    counted_end, end = put_features(alphabet, recipe, buffers, count, start)
    if recipe.unmasks:
        end = put_guesses(alphabet, recipe, buffers, count, end)
    else:
        counted_end = end
    if recipe.distinct:
        size = _slots_for(end - start)
        if len(buffers.slots) < size:
            return SLOTS, 0, size
        slots = buffers.slots[:size]
        for i in range(size):
            slots[i] = 0
        first_uncounted = counted_end
        counted_end = _keep_new(buffers, start, first_uncounted, slots, start)
        end = _keep_new(buffers, first_uncounted, end, slots, counted_end)
    if recipe.salt:
        salted = buffers.hashes[start:end]
        salt = recipe.salt
        for i in range(len(salted)):
            salted[i] = max(salted[i] ^ salt, ONE)
    return NOTHING, counted_end, end


@helper
def _slots_for(count: int) -> int:
    """Size a hash set: sparse, for few collisions, as long as it fits the processor's cache."""
    size = 64
    while size < max(min(4 * count, 8192), count + count // 2):
        size *= 2
    return size


@helper
def _keep_spelling(buffers: Buffers, fields: Array, field: int, length: int, end: int) -> None:
    """Save a field's letters before the next field replaces them, and move its spans along."""
    at = fields[FIRST_SPELLED, field]
    move(buffers.spelled[at : at + length], buffers.letters[:length])
    for i in range(fields[FIRST_HASH, field], end):
        buffers.spans[i] += at << 32 | at
    fields[FIRST_HASH, field + 1] = end
    fields[FIRST_SPELLED, field + 1] = at + length


@helper
def _keep_new(buffers: Buffers, first: int, last: int, slots: Array, at: int) -> int:
    """Add hashes to the set `slots`, close the new ones up from `at` on, and return their end."""
    hashes = buffers.hashes
    spans = buffers.spans
    end = uint64(at)
    mask = uint64(len(slots) - 1)
    for i in range(uint64(first), uint64(last)):
        feature = hashes[i]
        slot = feature & mask
        while min(slots[slot], slots[slot] ^ feature):  # neither empty nor equal, in one branch
            slot = (slot + ONE) & mask
        is_new = uint64(slots[slot] == 0)
        slots[slot] = hashes[end] = feature
        if len(spans):
            spans[end] = spans[i]
        end += is_new
    return np.int64(end)  # type: ignore[return-value]


@helper
def _fill_lead(lead: Array, length: int, letters: Array, words: Array) -> int:
    """Add a field to a lead, and return its length. A lead that is full ends as the field does."""
    length = _extend_lead(lead, length, letters, words)
    if length < LEAD_LENGTH or not len(words):
        return length
    end = words[len(words) - 1].end
    first = len(words)
    while first and end - words[first - 1].start < _LEAD_TAIL:
        first -= 1
    return _extend_lead(lead, LEAD_LENGTH - _LEAD_TAIL, letters, words[first:])


@helper
def _extend_lead(lead: Array, length: int, letters: Array, words: Array) -> int:
    """Add a field's words to a lead while it has room, and return its new length.

    Whatever lay between two words, such as blanks or filler, becomes one blank.
    """
    k = 0
    while k < len(words) and length < len(lead):
        if length:
            lead[length] = SPACE
            length += 1
        start = end = np.int64(words[k].start)
        full = start + len(lead) - length
        while k < len(words) and end < full and np.int64(words[uint64(k)].start) <= end + 1:
            word = words[uint64(k)]
            end = min(np.int64(word.end), np.int64(word.start) + _LONGEST_IN_LEAD)
            k += 1
        stretch = letters[start : min(end, full)]
        move(lead[length : length + len(stretch)], stretch)
        length += len(stretch)
    return length
