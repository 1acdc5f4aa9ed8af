"""The scanner again, slowly and plainly: its features are tuples, not hashes."""

import re
import unicodedata
from itertools import groupby
from typing import NamedTuple

from stream_nb.text import words
from stream_nb.text.alphabet import LOOK_ALIKES, fold, kind_of

TWINS = [dict(pairs.split()) for pairs in LOOK_ALIKES]
LIMIT, STEM, PHRASED, OPENING = 8000, 6, 200, 8


class Letter(NamedTuple):
    written: str
    marks: tuple = ()

    @property
    def base(self):
        return fold(self.written)

    @property
    def kind(self):
        return kind_of(self.base)


def letters_of(text):
    letters = [Letter(" ")]
    for character in unicodedata.normalize("NFKD", text):
        # One character may fold to several. They are then read in lower case.
        for part in fold(character) if len(fold(character)) > 1 else character:
            kind = kind_of(fold(part))
            if kind == words.MARK:
                last = letters.pop()
                letters.append(last._replace(marks=tuple(sorted([*last.marks, part]))))
            elif kind != words.INVISIBLE:
                letters.append(Letter(part))
    return letters


def spelling(word):
    """Return a word's folded letters, all in one script if it mixes them."""
    scripts = [i for i, bit in enumerate(words.SCRIPTS) if any(c.kind & bit for c in word)]
    twins = {}
    if len(scripts) > 1:

        def fit(script):
            at_home = sum(bool(c.kind & words.SCRIPTS[script]) for c in word)
            return at_home + sum(c.written in TWINS[script] for c in word), at_home

        twins = TWINS[max(scripts, key=fit)]
    return tuple((fold(twins.get(c.written, c.written)), c.marks) for c in word)


def words_of(letters, adaptive):
    """Return each word's start and end among the letters."""
    taken = []
    for i, letter in enumerate(letters):
        if letter.kind & words.BLANK or (letter.kind & words.PUNCTUATION and not adaptive):
            continue
        joined = letter.kind & letters[i - 1].kind & words.LETTER
        taken.append((taken.pop()[0] if joined else i, i + 1))
    return taken


def host_after(shapes, start, end):
    """Return the span of the name that a word leads to. In `shapes` a letter is "a" or "w"."""
    leads = [r"(?<=[aw])@(?:www\.)?", r"://(?:www\.)?"] + [r"\."] * (shapes[start:end] == "www")
    match = re.compile(rf"(?:{'|'.join(leads)})((?:[aw]|[.-](?=[aw]))*)").match(shapes, end)
    return match and match.span(1)


def features(text, variant, ngrams=None, stop_words=()):
    adaptive = variant == "adaptive"
    ngrams = ngrams or (2 if adaptive else 1)
    letters = letters_of(text)
    visible = [i for i, letter in enumerate(letters) if letter.kind != words.BLANK]
    if adaptive and len(visible) > LIMIT:
        del letters[visible[LIMIT] :]
    letters.append(Letter(" "))
    shapes = "".join(
        c.base if c.base in "w@:/.-" else "a" if c.kind & words.LETTER else " " for c in letters
    )
    stopped = {spelling(letters_of(word)[1:]) for word in stop_words}
    spans = [s for s in words_of(letters, adaptive) if spelling(letters[slice(*s)]) not in stopped]
    stems = [spelling(letters[slice(*s)])[: STEM if adaptive else None] for s in spans]
    taken, host_end = [], 0
    for k, (start, end) in enumerate(spans):
        longest = ngrams if k < PHRASED or not adaptive else 1
        if k and letters[start].kind & letters[spans[k - 1][0]].kind & words.UNSPACED:
            longest = max(longest, 2)
        taken += [tuple(stems[k - n : k + 1]) for n in range(min(longest, k + 1))]
        if adaptive and k < OPENING:
            taken.append(("opening", stems[k]))
        if adaptive:
            runs = groupby(letters[start:end], lambda c: c.base.isdecimal())
            taken += [("digits", len(list(run))) for digits, run in runs if digits]
        if end > host_end and (host := host_after(shapes, start, end)):
            host_end = host[1]
            if "." in shapes[slice(*host)]:
                taken.append(("host", *((c.base, c.marks) for c in letters[slice(*host)])))
    return taken if variant in ("multinomial", "complement") else list(dict.fromkeys(taken))
