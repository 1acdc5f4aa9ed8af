"""What each character means to the scanner: a table that is filled as characters are met."""

import functools
import re
import unicodedata

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_nb.text import words
from stream_nb.text.words import Array

Ranges = tuple[tuple[int, int], ...]

_BLOCK = 32
_IDEOGRAPHS = ((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0x20000, 0x2F7FF), (0x30000, 0x3FFFF))
_LONE_JAMO = ((0x3131, 0x3163), (0x3165, 0x318E))  # normalised, they would join their neighbours
_TRAILING_JAMO = ((0x1161, 0x11FF), (0xD7B0, 0xD7FF))
_UNSPACED = (
    *_IDEOGRAPHS,
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1100, 0x115E),  # the jamo that start a Hangul syllable
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x3007),  # ideographic repeat marks and zero
    (0x3041, 0x3096),  # hiragana
    (0x309D, 0x31FF),  # katakana, bopomofo
    (0xF900, 0xFAFF),  # compatibility ideographs
)
_FLAG_HALVES = ((0x1F1E6, 0x1F1FF),)
_INVISIBLE = (  # beside the categories of controls, format characters and enclosing marks
    (0x0332, 0x0337),  # underlines and strokes
    (0x034F, 0x034F),  # grapheme joiner
    (0x115F, 0x1160),  # Hangul fillers
    (0x17B4, 0x17B5),  # Khmer inherent vowels
    (0x180B, 0x180F),  # Mongolian variation selectors
    (0x2060, 0x206F),  # invisible operators
    (0xFE00, 0xFE0F),  # variation selectors
    (0x1F3FB, 0x1F3FF),  # skin tones
    (0xE0000, 0xE0FFF),  # tags, more variation selectors
)
_BLANK_BRAILLE = "\u2800"
_SCRIPT_RANGES = (((0x61, 0x2AF), (0x1D00, 0x1D25)), ((0x400, 0x52F),), ((0x370, 0x3FF),))
_STYLED_NAME = re.compile(
    r"(?:LATIN (?:LETTER SMALL CAPITAL|SMALL CAPITAL LETTER)"
    r"|(?:NEGATIVE CIRCLED|NEGATIVE SQUARED|CROSSED NEGATIVE SQUARED|PARENTHESIZED)"
    r" LATIN (?:CAPITAL|SMALL) LETTER|REGIONAL INDICATOR SYMBOL LETTER) ([A-Z])"
)
_ACCENTED_NAME = re.compile(
    r"LATIN (?:CAPITAL|SMALL) LETTER (?:DOTLESS |SCRIPT )?([A-Z])(?: WITH .*| BAR)?"
)
_STAND_INS = dict(zip("01345789@$€ғ", "oieastbgasef", strict=True))
_ADDRESSING = "./:@'’,=&?$€"

# For each script: the letters of the other two that can pass for its own, each before its twin.
LOOK_ALIKES = (
    "аa вb сc ԁd еe һh нh іi јj кk ӏl мm пn оo рp ԛq гr ѕs тt иu ԝw хx уy ьb "
    "АA ВB СC ЕE НH ІI ӀI ЈJ КK МM ОO РP ԚQ ЅS ТT ԜW ХX УY ҮY "
    "αa εe ιi κk ηn οo ρp τt υu νv ωw χx γy ΑA ΒB ΕE ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX ΥY ΖZ",
    "aа bь cс eе iі kк mт nп oо pр rг uи xх yу AА BВ CС EЕ HН IІ KК MМ OО PР TТ XХ YУ "
    "ᴀа ʙв ᴄс ᴇе ʜн ᴋк ᴍм ᴏо ᴘр ᴛт "
    "αа δб εе κк λл οо πп ρр τт φф χх γу ΑА ΒВ ΓГ ΔД ΕЕ ΗН ΚК ΛЛ ΜМ ΟО ΠП ΡР ΤТ ΦФ ΧХ ΥУ",
    "aα iι kκ oο pρ uυ vν xχ AΑ BΒ EΕ HΗ IΙ KΚ MΜ NΝ OΟ PΡ TΤ XΧ YΥ ZΖ "
    "аα кκ оο пπ рρ тτ фφ хχ АΑ ВΒ ГΓ ЕΕ НΗ КΚ МΜ ОΟ ПΠ РΡ ТΤ ФΦ ХΧ",
)


class Alphabet:
    """A row for every code point. A kind of 0 means that the row is not filled yet."""

    def __init__(self) -> None:
        self.rows = np.zeros(0x110000, words.CHARACTER)
        self._twins = [str.maketrans(pairs[::3], pairs[1::3]) for pairs in LOOK_ALIKES]
        self._fill(range(128))

    def learn(self, points: Array) -> None:
        """Fill the rows of these code points, and of their neighbours, which tend to follow."""
        missing = points[self.rows["kind"][points] == 0]
        for block in np.flatnonzero(np.bincount(missing // _BLOCK)).tolist():
            neighbours = range(block * _BLOCK, (block + 1) * _BLOCK)
            if any(first <= neighbours[0] < neighbours[-1] <= last for first, last in _IDEOGRAPHS):
                self._fill_ideographs(neighbours)
            else:
                self._fill(neighbours)

    def _fill_ideographs(self, points: range) -> None:
        """Fill in the rows of ideographs at once: there are tens of thousands, all alike."""
        rows = self.rows[points.start : points.stop]
        rows["base"] = points
        rows["value"] = np.fromiter(map(_point_value, points), np.uint64)
        rows["kind"] = words.UNSPACED

    def _fill(self, points: range | list[int]) -> None:
        rows = np.array([self._row(chr(point)) for point in points], words.CHARACTER)
        for column in "base", "value", "read_as", "plain", "kind":
            self.rows[column][points] = rows[column]  # Other threads trust a row that has a kind.

    def _row(self, character: str) -> tuple[int, int, int, list[int] | int, int]:
        kind, base, value, read_as = self._describe(character)
        disguise, plain = _disguise(character)
        return kind | disguise, base, value, read_as, plain

    def _describe(self, character: str) -> tuple[int, int, int, list[int] | int]:
        """Return a character's kind, base, value, and value in each script."""
        if _within(character, _IDEOGRAPHS + _LONE_JAMO):
            return words.UNSPACED, ord(character), _value(character), 0
        parts = fold(character)
        kinds = [kind_of(part) for part in parts]
        if any(kind != words.MARK for kind in kinds[1:]):
            return self._describe_ligature(character, parts)
        value = _value(parts)
        if not kinds[0] & sum(words.SCRIPTS):
            return kinds[0], ord(parts[0]), value, value
        shape = unicodedata.normalize("NFKD", character)  # B has other twins than b
        read_as = [_value(fold(shape.translate(twins))) for twins in self._twins]
        return kinds[0], ord(parts[0]), value, read_as

    def _describe_ligature(self, character: str, parts: str) -> tuple[int, int, int, int]:
        """Describe a character that stands for several. One that stands for many is a symbol."""
        if len(parts) > words.LONGEST_LIGATURE:
            parts = unicodedata.normalize("NFC", parts)
        if len(parts) > words.LONGEST_LIGATURE:
            return words.SYMBOL, ord(character), _value(parts), 0
        points = [ord(part) for part in parts]
        if unfilled := [point for point in points if not self.rows["kind"][point]]:
            self._fill(unfilled)
        packed = sum(point << (words.POINT_BITS * i) for i, point in enumerate(points))
        return words.LIGATURE, 0, packed, 0


@functools.cache
def shared_alphabet() -> Alphabet:
    """Return the process's one alphabet: a row's content does not depend on who filled it."""
    return Alphabet()


def _value(parts: str) -> int:
    return sum(map(_point_value, map(ord, parts))) % 2**64


def _point_value(point: int) -> int:
    """64 bits for a code point, which look random and are the same on every machine."""
    return xxh3_64_intdigest(point.to_bytes(4, "little"))


def _disguise(character: str) -> tuple[int, int]:
    """Return the bits that say how a character may disguise an ASCII letter, and that letter."""
    bits = words.ADDRESSING if character in _ADDRESSING else 0
    if character in _STAND_INS:
        return bits | words.STAND_IN, ord(_STAND_INS[character])
    name = "" if character.isascii() else unicodedata.name(character, "")
    if styled := _STYLED_NAME.fullmatch(name):
        is_flag_half = _within(character, _FLAG_HALVES)
        return words.FLAG_HALF if is_flag_half else words.STYLED, ord(styled[1])
    if accented := _ACCENTED_NAME.fullmatch(name):
        return words.STAND_IN, ord(accented[1].lower())
    return bits, 0


def fold(text: str) -> str:
    """Drop case and typeface, and part letters from their marks."""
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())


@functools.lru_cache(maxsize=256)  # 11,172 Hangul syllables fold to the same 67 letters
def kind_of(character: str) -> int:
    """Classify a character that is already folded."""
    category = unicodedata.category(character)
    if character.isspace() or character == _BLANK_BRAILLE:
        return words.BLANK
    if category in ("Cc", "Cf", "Me") or _within(character, _INVISIBLE):
        return words.INVISIBLE
    if category[0] == "P" or character in "+<=>^`|~":
        return words.PUNCTUATION | (words.BEFORE_HOST if character in "@:." else 0)
    if _within(character, _UNSPACED if category[0] in "LMN" else _FLAG_HALVES):
        return words.UNSPACED
    if category[0] == "M" or _within(character, _TRAILING_JAMO):
        return words.MARK
    if category[0] == "N":
        return words.LETTER | (words.DIGIT if category == "Nd" else 0)
    if category[0] == "L":
        scripts = zip(words.SCRIPTS, _SCRIPT_RANGES, strict=True)
        return words.LETTER | sum(bit for bit, ranges in scripts if _within(character, ranges))
    return words.SYMBOL  # unassigned ones too, so an emoji counts before Python knows it


def _within(character: str, ranges: Ranges) -> bool:
    point = ord(character)
    return any(first <= point <= last for first, last in ranges)
