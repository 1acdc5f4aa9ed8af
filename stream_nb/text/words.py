"""The first stage of the compiled scanner: from code points to hashed words.

Everything known about a character is in its row of the alphabet. Each letter takes a word's hash
to `hash * STEP + value`, and a combining mark only adds its value. So the marks' order does not
matter, and `value["é"] = value["e"] + value["´"]` makes both forms of é equal.

Positions are unsigned, because numba checks every signed index for a negative value.
"""

from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from stream_nb.jit.compiler import helper

Array = NDArray[Any]

# The kinds of character, as bits. A word's kind is the union of its letters'.
LETTER = 1 << 0  # or digit: joins its neighbours
PUNCTUATION = 1 << 1
SYMBOL = 1 << 2
UNSPACED = 1 << 3  # of a script that has no spaces between words
BLANK = 1 << 4
MARK = 1 << 5
INVISIBLE = 1 << 6
LIGATURE = 1 << 7  # stands for several characters, whose code points are packed in its value
DIGIT = 1 << 8
BEFORE_HOST = 1 << 9
LATIN = 1 << 10
SCRIPTS = (LATIN, LATIN << 1, LATIN << 2)  # Latin, Cyrillic and Greek, which have look-alikes
STYLED = 1 << 13  # a plain letter in another typeface, such as ᴠ or 🆅
STAND_IN = 1 << 14  # may be written in place of a plain letter, such as é, 3 or $
FLAG_HALF = 1 << 15  # two make a flag, and one alone is shown as a boxed letter
ADDRESSING = 1 << 16  # punctuation that has a place inside addresses, numbers and contractions
RUN_TOGETHER = 1 << 17  # a word that was joined from spaced letters, and so may be several

LONGEST_LIGATURE = 3
POINT_BITS = 21
PADDING = 4
"""Blanks after a text, so that looking ahead needs no check."""

CHARACTER = np.dtype(
    [("kind", "u4"), ("base", "u4"), ("value", "u8"), ("read_as", "u8", 3), ("plain", "u8")]
)
"""A row of the alphabet. `base` is the folded letter under any marks, `read_as` is the value in
each of the scripts, and `plain` is the ASCII letter that the character may disguise, or 0."""
WORD = np.dtype([("hash", "u8"), ("start", "u4"), ("end", "u4"), ("kind", "u8")])
"""The upper half of `kind` counts the word's letters, marks included."""

SPACE = ord(" ")
ONE = uint64(1)
A_LETTER = uint64(1 << 32)
STEP = uint64(0x9E3779B97F4A7C15)


@helper
def copy_printable(points: Array, letters: Array) -> bool:
    """Copy a text at vector speed, and say whether it was all printable ASCII."""
    unusual = False
    for i in range(len(points)):
        point = points[i]
        letters[i] = point
        unusual |= (point > 126) | (point < 9) | ((point > 13) & (point < 32))
    return not unusual


@helper
def copy_visible(points: Array, alphabet: Array, letters: Array) -> tuple[int, int]:
    """Copy a text without its invisible characters, and with its ligatures written out.

    Return the copy's length, or -1 if a character is not in the alphabet yet, and all the kinds.
    """
    length = uint64(0)
    kinds = 0
    for point in points:
        kind = alphabet[point].kind
        if kind == 0:
            return -1, 0
        kinds |= kind
        if kind & LIGATURE:
            packed = alphabet[point].value
            while packed:
                letters[length] = packed & uint64((1 << POINT_BITS) - 1)
                packed >>= uint64(POINT_BITS)
                length += ONE
        else:
            letters[length] = point
            length += uint64(kind != INVISIBLE)
    return np.int64(length), kinds  # type: ignore[return-value]


@helper
def cut(letters: Array, alphabet: Array, kept: int, limit: int) -> int:
    """Return the length of the text that holds the first `limit` characters of the kept kinds."""
    for i in range(len(letters)):
        limit -= alphabet[letters[i]].kind & kept != 0
        if limit < 0:
            return i
    return len(letters)


@helper
def split(letters: Array, alphabet: Array, kept: Any, sums: Array, words: Array) -> int:
    """Find the end and the kind of each word of a text that ends in a blank. Return their number.

    Where a word ends cannot be predicted, so that takes no branch: each step writes the word so
    far, and a mask decides whether the next step adds to it or starts another. `sums[i]` gets the
    hash of that word as it was before letter i.
    """
    count = total = kind = joining = reading = uint64(0)
    for i in range(uint64(len(letters))):
        character = alphabet[letters[i]]
        letter_kind = uint64(character.kind)
        sums[i] = total
        if letter_kind & uint64(MARK):
            total += character.value
            kind = (kind | letter_kind) + A_LETTER
            continue
        words[count].end = i
        words[count].kind = kind
        joined = joining & letter_kind
        count += reading ^ joined
        same_word = uint64(0) - joined
        total = total * (STEP & same_word) + character.value
        kind = ((kind & same_word) | letter_kind) + A_LETTER
        joining = letter_kind & uint64(LETTER)
        reading = uint64(letter_kind & kept != 0)
    return np.int64(count)  # type: ignore[return-value]


@helper
def _is_mixed(kind: Any) -> bool:
    scripts = np.int64(kind) & (SCRIPTS[0] | SCRIPTS[1] | SCRIPTS[2])
    return bool(scripts & (scripts - 1))


@helper
def _likeliest_script(word: Array, kind: Any, alphabet: Array) -> int:
    """Choose the script in which the fewest letters are out of place, then the most at home."""
    best = 0
    best_fit = -(1 << 62)
    for script in range(len(SCRIPTS)):
        fit = 0
        for point in word:
            character = alphabet[point]
            if character.kind & SCRIPTS[script]:
                fit += 1
            elif character.read_as[script] == character.value:
                fit -= len(word)
        if kind & SCRIPTS[script] and fit > best_fit:
            best = script
            best_fit = fit
    return best


@helper
def hash_letters(letters: Array, word: Any, alphabet: Array, length: int) -> Any:
    """Hash a word's first letters. If it mixes scripts, read it in the likeliest one."""
    spelling = letters[word.start : word.end]
    mixed = _is_mixed(word.kind)
    script = _likeliest_script(spelling, word.kind, alphabet) if mixed else 0
    total = uint64(0)
    for i in range(len(spelling)):
        character = alphabet[spelling[i]]
        if character.kind != MARK:
            if not length:
                break
            total *= STEP
            length -= 1
        total += character.read_as[script] if mixed else character.value
    return total


@helper
def hash_words(letters: Array, alphabet: Array, stem: int, sums: Array, words: Array) -> Any:
    """Find each word's start, and hash its first letters. In mixed scripts, undo look-alikes.

    Return the union of the words' kinds.
    """
    kinds = uint64(0)
    for k in range(len(words)):
        word = words[uint64(k)]
        kinds |= word.kind
        word.start = word.end - word.kind // A_LETTER
        if word.kind & MARK or _is_mixed(word.kind):
            word.hash = hash_letters(letters, word, alphabet, stem)
        else:
            word.hash = sums[min(uint64(word.end), uint64(word.start + stem))]
    return kinds


@helper
def drop_stop_words(stop_words: Array, words: Array) -> int:
    """Close up the words that remain, and return their number."""
    count = 0
    for word in words:
        words[count] = word
        count += not _holds(stop_words, finish(word.hash))
    return count


@helper
def _holds(ascending: Array, value: Any) -> bool:
    """Search a sorted array that is not empty."""
    first = 0
    size = len(ascending)
    while size > 1:
        half = size >> 1
        first += half * (ascending[first + half] <= value)
        size -= half
    return bool(ascending[first] == value)


@helper
def length_of(word: Any) -> Any:
    """Return how many letters a word has. Marks count too, until `discount_marks`."""
    return np.int64(word.kind // A_LETTER)


@helper
def discount_marks(letters: Array, alphabet: Array, words: Array) -> None:
    """Give `é` the same length whether or not its accent is a character of its own."""
    for k in range(uint64(len(words))):
        word = words[k]
        if word.kind & uint64(MARK):
            for point in letters[word.start : word.end]:
                word.kind -= A_LETTER * uint64(alphabet[point].kind == MARK)


@helper
def finish(value: Any) -> Any:
    """Make a feature's hash: one in which the high bits affect the low ones, and never 0."""
    value = (value ^ (value >> uint64(32))) * uint64(0xBF58476D1CE4E5B9)
    return max(value ^ (value >> uint64(32)), ONE)
