"""The last stage of the compiled scanner: from a field's words to its features.

Each `put` function writes features to `buffers.hashes` from `at` on, and returns their end.
`recipe` is a row with the fields of `recipes.FieldRecipe`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from stream_nb.jit.compiler import helper
from stream_nb.text.disguises import guess, last_glued
from stream_nb.text.words import (
    BEFORE_HOST,
    DIGIT,
    LATIN,
    LETTER,
    MARK,
    RUN_TOGETHER,
    STAND_IN,
    STEP,
    UNSPACED,
    Array,
    finish,
    length_of,
)


class Buffers(NamedTuple):
    """The scanner's working memory, and in `hashes` its result."""

    letters: Array
    sums: Array
    words: Array
    slots: Array
    hashes: Array
    spans: Array
    """Unless empty, receives each feature's `start << 32 | end` in `letters`."""
    spelled: Array
    """With `spans`, receives the letters of one field after another, which the spans then count."""


_OPENING, _DIGITS, _HOST = map(uint64, (1, 2, 3))
_AT, _COLON, _SLASH, _DOT, _DASH, _W = map(ord, "@:/.-w")
_SHORTEST_GUESS = 3


@helper
def most_features(recipe: Any, words: int, letters: int) -> int:
    """Return how many features a field of so many words and letters can have."""
    # A word is a feature, may pair with an unspaced neighbour, and may lead to a host.
    most = 3 * words + min(words, recipe.phrased) * 2 * recipe.ngrams + recipe.opening
    most += letters * recipe.digit_runs
    if recipe.unmasks:
        most += 3 * words + recipe.opening + letters * (recipe.stem - _SHORTEST_GUESS + 1) // 2
    return int(most)


@helper
def put_features(
    alphabet: Array, recipe: Any, buffers: Buffers, count: int, at: int
) -> tuple[int, int]:
    """Put the features of `count` words. Return the end of those within the limit, and of all."""
    words = buffers.words
    letters = buffers.letters
    host_end = previous_kind = 0
    room = recipe.limit
    counted_end = at
    last_phrased = count - recipe.phrased if recipe.unmasks else count
    for k in range(count):
        word = words[k]
        kind = np.int64(word.kind)
        at = _put(buffers, at, word.hash, word.start, word.end)
        # Past the limit, the end of a text is read as closely as its start: filler may precede it.
        is_phrased = k < recipe.phrased or (room <= 0 and k >= last_phrased)
        longest = recipe.ngrams if is_phrased else 1
        if k and (longest > 1 or kind & previous_kind & UNSPACED):
            at = _put_phrases(buffers, k, longest, at)
        if k < recipe.opening:
            at = _put(buffers, at, _chain(word.hash, _OPENING), word.start, word.end)
        if kind & DIGIT and recipe.digit_runs:
            at = _put_digit_runs(alphabet, buffers, word, at)
        if alphabet[letters[word.end]].kind & BEFORE_HOST and word.end > host_end:
            at, host_end = _put_host(alphabet, buffers, word, at)
        previous_kind = kind  # type: ignore[assignment]
        counted_end = at if room > 0 else counted_end
        room -= length_of(word)
    return counted_end, at


@helper
def put_guesses(alphabet: Array, recipe: Any, buffers: Buffers, count: int, at: int) -> int:
    """Put the features that the words would have if they were disguises of plain ones."""
    words = buffers.words[:count]
    guessed = uint64(0)  # The latest guess, which stands for the words before `k`.
    guessed_start = k = 0
    while k < count:
        k = k if guessed else _next_doubtful(words, k)
        if k == count:
            break
        word = words[uint64(k)]
        if word.kind & RUN_TOGETHER:
            at = _put_inner_words(alphabet, recipe.stem, buffers, word, at)
        if not word.kind & LETTER and k and last_glued(words, k - 1)[0] >= k and not guessed:
            k -= 1  # The spelling began before this sign.
        last, kind = last_glued(words, k)
        start = np.int64(words[k].start)
        end = np.int64(words[last].end)
        spelling = buffers.letters[start:end]
        latest = uint64(0)
        if kind & LATIN and kind & (STAND_IN | MARK):
            latest = guess(spelling, alphabet, recipe.stem, False)
        if latest:
            at = _put(buffers, at, latest, start, end)
            at = _put(buffers, at, guess(spelling, alphabet, recipe.stem, True), start, end)
            if k < recipe.opening:
                at = _put(buffers, at, _chain(latest, _OPENING), start, end)
        if (latest or guessed) and 0 < k < recipe.phrased and recipe.ngrams > 1:
            pair = _chain(latest or words[k].hash, guessed or words[k - 1].hash)
            pair_start = guessed_start if guessed else np.int64(words[k - 1].start)
            at = _put(buffers, at, pair, pair_start, end)
        guessed = latest
        guessed_start = start  # type: ignore[assignment]
        k = last + 1
    return at


@helper
def _next_doubtful(words: Array, start: int) -> int:
    """Return the first word from `start` on that may be in disguise, or else their number."""
    for k in range(uint64(start), uint64(len(words))):
        kind = words[k].kind
        may_stand_in = kind & uint64(STAND_IN | MARK | RUN_TOGETHER)
        if min(may_stand_in, kind & uint64(LATIN | DIGIT) ^ uint64(DIGIT)):  # Both, in one branch.
            return np.int64(k)  # type: ignore[return-value]
    return len(words)


@helper
def _put_inner_words(alphabet: Array, stem: int, buffers: Buffers, word: Any, at: int) -> int:
    """Put every stretch of letters that could be a word, where the gaps between words are lost."""
    end = int(np.int64(word.end))
    for start in range(np.int64(word.start), end):
        total = uint64(0)
        for i in range(start, min(start + stem, end)):
            total = total * STEP + alphabet[buffers.letters[i]].value
            if i + 1 - start >= _SHORTEST_GUESS:
                at = _put(buffers, at, total, start, i + 1)
    return at


@helper
def _put_phrases(buffers: Buffers, last: int, longest: int, at: int) -> int:
    """Put the pair that ends with word `last`, and any longer runs up to `longest`."""
    word = buffers.words[uint64(last)]
    earlier = buffers.words[uint64(last - 1)]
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
    run = 0
    end = np.int64(word.end)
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
    name = uint64(0)
    dotted = False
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
    start = int(np.int64(word.start))
    end = int(np.int64(word.end))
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
    """Say whether the character `base` stands so many times in a row at `start`."""
    count = 0
    while count < times and alphabet[letters[start + count]].base == base:
        count += 1
    return count == times


@helper
def _put(buffers: Buffers, at: int, feature: Any, start: Any, end: Any) -> int:
    """Write a feature that is spelled by the letters from `start` to `end`. Return what is next."""
    buffers.hashes[uint64(at)] = finish(feature)
    if len(buffers.spans):
        buffers.spans[at] = np.int64(start) << 32 | np.int64(end)
    return at + 1


@helper
def _chain(feature: Any, other: Any) -> Any:
    """Combine two hashes, in a way that depends on their order."""
    return (feature ^ (feature >> uint64(29))) * STEP + other
