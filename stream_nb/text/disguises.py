"""The stage of the compiled scanner that undoes disguises, between words and features.

What is surely a disguise is undone in place: typefaces, letters set apart, and filler. What may
as well be honest spelling, such as an accent, is left, and `features` adds a guess beside it.
"""

from typing import Any

import numpy as np
from numpy import uint64

from stream_nb.jit.compiler import helper
from stream_nb.jit.intrinsics import move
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
_RECENT = 16
"""A word says nothing new if it is a mark, a symbol, or one of so many words before it."""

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
def join_pieces(letters: Array, alphabet: Array, stem: int, words: Array, links: Array) -> int:
    """Join words that were cut into pieces, as in `v e r i f y` or `ve-ri-fy`.

    Close up the words that remain, and return their number. `links` is scratch.
    """
    link_count, odd_links = _find_links(words, links)
    is_habit = odd_links >= 3 and 4 * odd_links >= len(words)
    count = done = examined = 0
    for link in links[:link_count]:
        first = int(np.int64(link))
        if first < max(done, examined):
            continue
        last, is_cut = _last_piece(letters, words, first, is_habit)
        examined = last
        if is_cut:
            _join(letters, alphabet, stem, words[first : last + 1])
            count = _close_up(words, count, done, first + 1)
            done = last + 1
    return _close_up(words, count, done, len(words))


@helper
def _find_links(words: Array, links: Array) -> tuple[int, int]:
    """List the words that may be a first piece. Return how many, and how many of them look odd.

    Every text pays for this, so a first round that takes no branch rules out most words.
    """
    candidates = uint64(0)
    for k in range(uint64(max(len(words) - 1, 0))):
        links[candidates] = k
        candidates += (
            words[k].kind & uint64(LETTER) & uint64(words[k + ONE].kind < uint64(2) * A_LETTER)
        )
    count = odd = 0
    for k in links[:candidates]:
        is_link = _may_link(words, k)
        links[uint64(count)] = k
        count += is_link
        odd += is_link & (words[k + ONE].kind & uint64(ADDRESSING) == 0)
    return count, odd


@helper
def _close_up(words: Array, count: int, start: int, end: int) -> int:
    """Move the words from `start` to `end` down behind the first `count`. Return the new count."""
    if count < start:
        move(words[count : count + end - start], words[start:end])
    return count + end - start


@helper
def _may_link(words: Array, k: Any) -> bool:
    """Say whether word k, which one character follows, is single too or glued to a third."""
    word = words[k]
    second = words[k + ONE]
    third = words[min(k + uint64(2), uint64(len(words) - 1))]
    is_tight = (third.start == word.end + ONE) & (second.start == word.end)
    is_tight &= third.kind & uint64(LETTER) != 0
    return bool(is_tight | (length_of(word) == 1))


@helper
def _last_piece(letters: Array, words: Array, first: int, is_habit: bool) -> tuple[int, bool]:
    """Return the last of the pieces that begin at `first`, and whether they are one word.

    Pieces are set apart evenly, by blanks or by one mark. Honest text does that too, so the
    pieces must be short and several, unless the whole text makes a habit of it.
    """
    step = 1 if words[first + 1].kind & LETTER else 2
    if first + step >= len(words):
        return first, False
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
    return last, last > first and is_cut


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
def drop_filler(words: Array) -> int:
    """Drop each long run of words that say nothing new, unless the text has no others.

    Close up the words that remain, and return their number.
    """
    count = done = 0
    probe = FILLER_RUN - 1  # Every long run holds one of the probes.
    while probe < len(words):
        start = end = probe
        while end < len(words) and _is_stale(words, end):
            end += 1
        while end > probe and start > done and _is_stale(words, start - 1):
            start -= 1
        if FILLER_RUN <= end - start < len(words):
            count = _close_up(words, count, done, start)
            done = end
        probe = end + FILLER_RUN
    return _close_up(words, count, done, len(words))


@helper
def _is_stale(words: Array, k: int) -> bool:
    word = words[uint64(k)]
    if not word.kind & uint64(LETTER | UNSPACED):
        return True
    earlier = uint64(max(k - _RECENT, 0))
    while words[earlier].hash != word.hash:  # At the latest, the word finds itself.
        earlier += ONE
    return bool(earlier < uint64(k))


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
