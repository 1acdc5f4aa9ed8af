"""The stage of the compiled scanner that undoes disguises, between words and features.

What is surely a disguise is undone in place: typefaces, letters set apart, and filler. What may
as well be honest spelling, such as an accent, is left, and `features` adds a guess beside it.
"""

from typing import Any

import numpy as np
from numpy import uint64

from stream_nb.jit.compiler import helper
from stream_nb.text.words import (
    A_LETTER,
    ADDRESSING,
    DIGIT,
    FLAG_HALF,
    LATIN,
    LETTER,
    MARK,
    ONE,
    RUN_TOGETHER,
    SPACE,
    STAND_IN,
    STEP,
    STYLED,
    UNSPACED,
    Array,
    hash_letters,
    length_of,
)

FILLER_RUN = 32
"""So many words in a row that say nothing new are filler."""
RECENT_WORDS = 1024
"""The slots of the hash table in which `drop_filler` remembers words."""

_ONE_DIGIT, _L = map(ord, "1l")


@helper
def has_lone_flag_half(points: Array, alphabet: Array) -> bool:
    """Say whether a text uses the halves of flags as letters: then some of them have no partner."""
    is_odd = False
    for point in points:
        if alphabet[point].kind & FLAG_HALF:
            is_odd = not is_odd
        elif is_odd:
            break
    return is_odd


@helper
def copy_unstyled(points: Array, alphabet: Array, letters: Array) -> None:
    """Copy a text, with plain capitals in place of small capitals and boxed letters."""
    styled = STYLED | FLAG_HALF if has_lone_flag_half(points, alphabet) else STYLED
    for i in range(len(points)):
        character = alphabet[points[i]]
        letters[i] = character.plain if character.kind & styled else points[i]


@helper
def join_pieces(letters: Array, alphabet: Array, stem: int, words: Array) -> int:
    """Join words that were cut into pieces, as in `v e r i f y` or `ve-ri-fy`.

    Close up the words that remain, and return their number.
    """
    links = odd_links = 0
    for k in range(uint64(max(len(words) - 1, 0))):
        if _may_link(words, k):
            links += 1
            odd_links += not words[k + ONE].kind & ADDRESSING
    if not links:
        return len(words)
    is_habit = odd_links >= 3 and 4 * odd_links >= len(words)
    count = first = 0
    while first < len(words):
        last = first
        if first + 1 < len(words) and _may_link(words, uint64(first)):
            last = _last_piece(letters, words, first, is_habit)
        if last > first:
            _join(letters, alphabet, stem, words[first : last + 1])
        words[uint64(count)] = words[uint64(first)]
        count += 1
        first = last + 1
    return count


@helper
def _may_link(words: Array, k: Any) -> bool:
    """Test, without a branch, whether word k and the next may begin a word in pieces."""
    word = words[k]
    second = words[k + ONE]
    third = words[min(k + uint64(2), uint64(len(words) - 1))]
    is_tight = (third.start == word.end + ONE) & (second.start == word.end)
    is_tight &= third.kind & uint64(LETTER) != 0
    is_word = word.kind & uint64(LETTER) != 0
    return bool(is_word & (length_of(second) == 1) & ((length_of(word) == 1) | is_tight))


@helper
def _last_piece(letters: Array, words: Array, first: int, is_habit: bool) -> int:
    """Return the last piece of the word that begins at `first`, which is `first` if it is whole.

    Pieces are set apart evenly, by blanks or by one mark. Honest text does that too, so the
    pieces must be short and several, unless the whole text makes a habit of it.
    """
    step = 1 if words[first + 1].kind & LETTER else 2
    if first + step >= len(words):
        return first
    gap = np.int64(words[first + step].start) - np.int64(words[first].end)
    mark = words[first + 1]
    longest = length_of(words[first])
    digits = words[first].kind & DIGIT
    last = first
    while last + step < len(words):
        piece = words[last + step]
        between = words[last + 1]
        is_single = max(longest, length_of(piece)) == 1
        is_even = np.int64(piece.start) - np.int64(words[last].end) == gap
        is_same_mark = step == 2 and letters[between.start] == letters[mark.start]
        is_marked = between.kind & (LETTER | UNSPACED) == 0
        if not (piece.kind & LETTER and is_even and is_marked == (step == 2)):
            break
        may_differ = is_single and (step == 1 or not (mark.kind | between.kind) & ADDRESSING)
        if not (may_differ or (is_same_mark and (is_single or gap == 1))):
            break
        longest = max(longest, length_of(piece))
        digits &= piece.kind
        last += step

    pieces = (last - first) // step + 1
    if digits:  # Dates, versions and scores are whole as they are.
        is_cut = pieces >= 5 and longest == 1
    elif gap > 1:
        is_cut = pieces >= 4
    elif step == 1:  # Other scripts have many words of one letter.
        is_cut = pieces >= (3 if mark.kind & LATIN else 4) or is_habit
    elif mark.kind & ADDRESSING:
        is_cut = pieces >= 3 and longest <= 2
    else:
        is_cut = longest <= min(pieces, 3) or is_habit
    return last if is_cut else first


@helper
def _join(letters: Array, alphabet: Array, stem: int, pieces: Array) -> None:
    """Make the first piece the whole word: move the letters together, and blank what is left."""
    word = pieces[0]
    end = np.int64(word.start)
    kind = uint64(RUN_TOGETHER if pieces[1].kind & LETTER else 0)
    for piece in pieces:
        if piece.kind & LETTER:
            kind |= piece.kind % A_LETTER
            for i in range(np.int64(piece.start), np.int64(piece.end)):
                letters[end] = letters[i]
                end += 1
    for i in range(end, np.int64(pieces[len(pieces) - 1].end)):
        letters[i] = SPACE
    word.end = end
    word.kind = kind + A_LETTER * uint64(end - np.int64(word.start))
    word.hash = hash_letters(letters, word, alphabet, stem)


@helper
def drop_filler(words: Array, wanted: int, recent: Array) -> int:
    """Drop each long run of marks, symbols and repeated words, among the `wanted` first words.

    Close up the words that remain, and return their number. A text of only filler stays whole.
    `recent` needs no clearing, since each place that it gives is checked against `words`.
    """
    if len(words) <= FILLER_RUN:
        return len(words)
    count = run = k = uint64(0)
    while k < uint64(len(words)) and count - run < uint64(wanted):
        word = words[k]
        slot = word.hash >> uint64(20) & uint64(RECENT_WORDS - 1)
        earlier = min(recent[slot], k)
        is_repeat = (earlier < count) & (words[earlier].hash == word.hash)
        is_stale = is_repeat | (word.kind & uint64(LETTER | UNSPACED) == 0)
        if run >= uint64(FILLER_RUN) and not is_stale:
            count -= run
        run = (run + ONE) * uint64(is_stale)
        recent[slot] = count
        words[count] = word
        count += ONE
        k += ONE
    if uint64(FILLER_RUN) <= run < count:
        count -= run
    if count < k:
        for i in range(uint64(len(words)) - k):
            words[count + i] = words[k + i]
    return np.int64(count + uint64(len(words)) - k)  # type: ignore[return-value]


@helper
def last_glued(words: Array, first: int) -> tuple[int, Any]:
    """Return the last word of a spelling such as `ca$h`, and the kinds of all its words."""
    last = first
    kind = words[first].kind
    while (
        kind & (LETTER | STAND_IN)
        and last + 1 < len(words)
        and words[last + 1].start == words[last].end
        and words[last + 1].kind & (LETTER | STAND_IN)
    ):
        last += 1
        kind |= words[last].kind
    return last, kind


@helper
def guess(spelling: Array, alphabet: Array, stem: int, one_is_l: bool) -> Any:
    """Hash a word as if its accents were needless and its digits were letters.

    Return 0 if it has a digit that looks like no letter.
    """
    total = uint64(0)
    for point in spelling:
        character = alphabet[point]
        if character.kind & DIGIT and not character.plain:
            return uint64(0)
        if stem and not character.kind & MARK:
            plain = uint64(_L) if one_is_l and point == _ONE_DIGIT else character.plain
            total = total * STEP + (alphabet[plain].value if plain else character.value)
            stem -= 1
    return total
