"""The second half of the compiled scanner: from words to features, a batch at a time."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import intrinsic
from numpy import uint64

from stream_nb.jit.compiler import helper, kernel
from stream_nb.text.words import (
    BEFORE_HOST,
    DIGIT,
    LETTER,
    LONGEST_LIGATURE,
    MARK,
    ONE,
    PADDING,
    STEP,
    UNSPACED,
    Array,
    copy_printable,
    copy_visible,
    cut,
    drop_stop_words,
    finish,
    hash_words,
    split,
)


class Recipe(NamedTuple):
    """Which features a text has."""

    kept: int
    """The kinds of character that make words. The others separate them."""
    limit: int
    """How many such characters are read."""
    stem: int
    """How many of a word's letters tell it from other words."""
    ngrams: int
    phrased: int
    """Runs of words are features among this many first words."""
    opening: int
    """This many first words count again, as part of the opening."""
    digit_runs: bool
    distinct: bool
    stop_words: Array
    """The features of whole words, ascending."""


class Buffers(NamedTuple):
    letters: Array
    sums: Array
    words: Array
    slots: Array
    hashes: Array
    spans: Array
    """Unless empty, receives each feature's `start << 32 | end` in `letters`."""


# What `scan` can lack: room in the buffer of that index, or a character's row in the alphabet.
LETTERS, SUMS, WORDS, SLOTS, HASHES, CHARACTERS, NOTHING = range(7)

_OPENING, _DIGITS, _HOST = uint64(1), uint64(2), uint64(3)
_AT, _COLON, _SLASH, _DOT, _DASH, _W, _SPACE = map(ord, "@:/.-w ")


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
    edges: Array,
    first: int,
    alphabet: Array,
    recipe: Recipe,
    buffers: Buffers,
    bounds: Array,
) -> tuple[int, int, int]:
    """Scan the texts that lie between `edges`, from `first` on, and fill in their `bounds`.

    Return the text at which it stopped, what was lacking there, and how much of it is needed.
    """
    points = _as_points(utf32)[1:]  # past the byte order mark
    for i in range(first, len(edges) - 1):
        text = points[edges[i] - edges[0] : edges[i + 1] - edges[0]]
        lack, amount = _scan_text(text, alphabet, recipe, buffers, bounds[i])
        if lack != NOTHING:
            return i, lack, amount
        bounds[i + 1] = amount
    return len(edges) - 1, NOTHING, bounds[len(edges) - 1]


@helper
def _scan_text(
    text: Array, alphabet: Array, recipe: Recipe, buffers: Buffers, start: int
) -> tuple[int, int]:
    """Write a text's features from `start` on. Return NOTHING and their end, or what it lacks."""
    letters, length = buffers.letters, len(text)
    longest = length * LONGEST_LIGATURE + PADDING
    if len(letters) < longest:
        return LETTERS, longest
    if not copy_printable(text, letters):
        length = copy_visible(text, alphabet, letters)
        if length < 0:
            return CHARACTERS, 0
    if length > recipe.limit:
        length = cut(letters[:length], alphabet, recipe.kept, recipe.limit)
    if len(buffers.sums) <= length:
        return SUMS, length + 1
    visible = min(length, recipe.limit)
    if len(buffers.words) < visible + 2:
        return WORDS, visible + 2
    count = _find_words(alphabet, recipe, buffers, length)

    # Each word ends some runs of words, and may lead to a host.
    most = count * (max(recipe.ngrams, 2) + 1) + recipe.opening + visible * recipe.digit_runs
    if len(buffers.hashes) < start + most:
        return HASHES, start + most
    end = _put_features(alphabet, recipe, buffers, count, start)
    if not recipe.distinct:
        return NOTHING, end
    slots = _slots_for(end - start)
    if len(buffers.slots) < slots:
        return SLOTS, slots
    return NOTHING, start + _keep_distinct(buffers.hashes[start:end], buffers.slots[:slots])


@helper
def _find_words(alphabet: Array, recipe: Recipe, buffers: Buffers, length: int) -> int:
    letters, words = buffers.letters, buffers.words
    for i in range(PADDING):
        letters[length + i] = _SPACE
    count = split(letters[: length + 1], alphabet, uint64(recipe.kept), buffers.sums, words)
    if len(recipe.stop_words):
        hash_words(letters, alphabet, length, buffers.sums, words[:count])
        count = drop_stop_words(recipe.stop_words, words[:count])
    hash_words(letters, alphabet, recipe.stem, buffers.sums, words[:count])
    return count


@helper
def _put_features(alphabet: Array, recipe: Recipe, buffers: Buffers, count: int, at: int) -> int:
    words, letters = buffers.words, buffers.letters
    host_end = previous_kind = 0
    for k in range(count):
        word = words[k]
        kind = np.int64(word.kind)
        at = _put(buffers, at, word.hash, word.start, word.end)
        longest = recipe.ngrams if k < recipe.phrased else 1
        if k and (longest > 1 or kind & previous_kind & UNSPACED):
            at = _put_phrases(buffers, k, longest, at)
        if k < recipe.opening:
            at = _put(buffers, at, _chain(word.hash, _OPENING), word.start, word.end)
        if recipe.digit_runs and kind & DIGIT:
            at = _put_digit_runs(alphabet, buffers, word, at)
        if alphabet[letters[word.end]].kind & BEFORE_HOST and word.end > host_end:
            at, host_end = _put_host(alphabet, buffers, word, at)
        previous_kind = kind  # type: ignore[assignment]
    return at


@helper
def _put_phrases(buffers: Buffers, last: int, longest: int, at: int) -> int:
    """Put the pair that ends with word `last`, and any longer runs up to `longest`."""
    word, earlier = buffers.words[uint64(last)], buffers.words[uint64(last - 1)]
    phrase = _chain(word.hash, earlier.hash)
    at = _put(buffers, at, phrase, earlier.start, word.end)
    for back in range(2, min(longest, last + 1)):  # the usual pair is spared this loop's set-up
        earlier = buffers.words[last - back]
        phrase = _chain(phrase, earlier.hash)
        at = _put(buffers, at, phrase, earlier.start, word.end)
    return at


@helper
def _put_digit_runs(alphabet: Array, buffers: Buffers, word: Any, at: int) -> int:
    """Put the length of each run of digits: phone numbers, prices and codes all differ."""
    run, end = 0, np.int64(word.end)
    for i in range(np.int64(word.start), end + 1):
        if i < end and alphabet[buffers.letters[i]].kind & DIGIT:
            run += 1
        elif run:
            at = _put(buffers, at, _chain(uint64(run), _DIGITS), i - run, i)
            run = 0
    return at


@helper
def _put_host(alphabet: Array, buffers: Buffers, word: Any, at: int) -> tuple[int, int]:
    """Put the dotted name that follows `word` after "@", "://" or "www.". Say where it ends."""
    letters = buffers.letters
    start = end = _host_start(alphabet, letters, word)
    if not start:
        return at, 0
    name, dotted = uint64(0), False
    while True:
        character = alphabet[letters[end]]
        inner = character.base == _DOT or character.base == _DASH
        if character.kind & MARK:
            name += character.value
        elif character.kind & LETTER or (inner and alphabet[letters[end + 1]].kind & LETTER):
            name = name * STEP + character.value
            dotted |= character.base == _DOT
        else:
            break
        end += 1
    return _put(buffers, at, _chain(name, _HOST), start, end) if dotted else at, end


@helper
def _host_start(alphabet: Array, letters: Array, word: Any) -> int:
    """Return where a host name would start after `word`, past any "www.", or else 0."""
    start, end = int(np.int64(word.start)), int(np.int64(word.end))
    sign = alphabet[letters[end]].base
    if sign == _AT and word.kind & LETTER:
        start = end + 1
    elif sign == _COLON and _repeats(alphabet, letters, end + 1, _SLASH, 2):
        start = end + 3
    if _repeats(alphabet, letters, start, _W, 3) and alphabet[letters[start + 3]].base == _DOT:
        start += 4
    return start if start > end else 0


@helper
def _repeats(alphabet: Array, letters: Array, start: int, base: int, times: int) -> bool:
    found = 0
    while found < times and alphabet[letters[start + found]].base == base:
        found += 1
    return found == times


@helper
def _put(buffers: Buffers, at: int, feature: Any, start: Any, end: Any) -> int:
    buffers.hashes[uint64(at)] = finish(feature)
    if len(buffers.spans):
        buffers.spans[at] = np.int64(start) << 32 | np.int64(end)
    return at + 1


@helper
def _chain(feature: Any, other: Any) -> Any:
    return (feature ^ (feature >> uint64(29))) * STEP + other


@helper
def _slots_for(count: int) -> int:
    """Size a hash set: sparse, for few collisions, as long as it fits the processor's cache."""
    size = 64
    while size < max(min(4 * count, 8192), count + count // 2):
        size *= 2
    return size


@helper
def _keep_distinct(hashes: Array, slots: Array) -> int:
    """Close up the first occurrences, and return their number."""
    for i in range(len(slots)):
        slots[i] = 0
    count, mask = uint64(0), uint64(len(slots) - 1)
    for i in range(uint64(len(hashes))):
        feature = hashes[i]
        slot = feature & mask
        while min(slots[slot], slots[slot] ^ feature):  # neither empty nor equal, in one branch
            slot = (slot + ONE) & mask
        is_new = uint64(slots[slot] == 0)
        slots[slot] = hashes[count] = feature
        count += is_new
    return np.int64(count)  # type: ignore[return-value]
