"""What an element's attributes and inline style declare, as far as it can hide text."""

import html
import re
from functools import lru_cache
from typing import Literal, NamedTuple

from tinycss2.color3 import parse_color  # type: ignore[import-untyped]

from stream_nb.text.mail.html.looks import FAINT, SCREEN_WIDTH, USUAL_SIZE, Colour, Look

Paint = Colour | Literal["inherit"] | None
"""A colour, or the one that the outer element has, or one that is not known."""

_LONGEST_STYLE = 10_000
_LONGEST_VALUE = 100

_PIXELS = {
    "": 1,
    "px": 1,
    "pt": 4 / 3,
    "pc": 16,
    "in": 96,
    "cm": 38,
    "mm": 3.8,
    "em": USUAL_SIZE,
    "rem": USUAL_SIZE,
    "ex": USUAL_SIZE / 2,
    "ch": USUAL_SIZE / 2,
    "vw": SCREEN_WIDTH / 100,
    "vh": SCREEN_WIDTH / 100,
}
_LENGTH = re.compile(r"([+-]?(?:\d{1,9}\.?\d{0,9}|\.\d{1,9}))([a-z%]*)")
_FONT_SIZE = re.compile(r"(?<![\w./])(?:\d*\.?\d+[a-z%]+|0\b|[a-z-]*(?:small|medium|large)\b)")
_NOT_DECLARED = re.compile(r"/\*.*?(?:\*/|\Z)|(?<=url\()[^)]*+", re.DOTALL)
_IMPORTANT = re.compile(r"!\s*important")
_COLOUR_WORD = re.compile(r"[#\w-]+(?:\([^()]*\))?")
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:[5-9]\d|100)%\)|circle\(0\w*\)")
_SHRUNK = re.compile(r"scale[xy]?\(0(?:\.0\d*)?[,)]")
_TRANSLATED = re.compile(r"translate[xy]?\(([^,)]*)")
_PAINTABLE = frozenset(["body", "table", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee"])
_COLOURED_BY = {"font": "color", "body": "text"}
_PLACING = frozenset([
    *("opacity", "overflow", "overflow-y", "clip", "clip-path", "transform", "position"),
    *("margin", "margin-left", "margin-top"),
])  # fmt: skip
_HEX = re.compile("#?([0-9a-f]{6})")
_LONG_NUMBER = re.compile(r"&#\d{20,}")
_SIZES = ("height", "max-height", "width", "max-width")


class Style(NamedTuple):
    """How an element's look differs from that of the one around it. None means not at all."""

    is_removed: bool
    is_invisible: bool | None
    size: tuple[float, float]
    """The font's size, as pixels plus a share of the outer element's size."""
    indent: float | None
    shift: float
    is_fixed: bool
    """It is placed from the screen's corner."""
    colour: Paint
    background: Paint

    def applied_to(self, outer: Look) -> Look:
        """Return the element's look."""
        if self.is_removed or outer.is_removed:
            return Look(is_removed=True)
        pixels, share = self.size
        return Look(
            is_invisible=outer.is_invisible if self.is_invisible is None else self.is_invisible,
            size=min(pixels + share * outer.size, 1000.0),
            indent=outer.indent if self.indent is None else self.indent,
            shift=self.shift + (0 if self.is_fixed else outer.shift),
            colour=outer.colour if self.colour == "inherit" else self.colour,
            background=outer.background if self.background == "inherit" else self.background,
        )


def read_style(tag: str, attributes: dict[str, str]) -> Style:
    """Read an element's name and attributes, which are in lower case."""
    style = _implied_style(tag, attributes)
    if written := attributes.get("style"):
        style |= _declarations(written)
    visibility = style.get("visibility", "inherit")
    colour = style.get("color", "inherit")
    is_placed = not _PLACING.isdisjoint(style)
    return Style(
        is_removed=style.get("display") == "none" or (is_placed and _is_clipped(style)),
        is_invisible=None if visibility == "inherit" else visibility in ("hidden", "collapse"),
        size=_font_size(style.get("font-size", "inherit")),
        indent=_pixels(style["text-indent"]) if "text-indent" in style else None,
        shift=_shift(style) if is_placed else 0.0,
        is_fixed=style.get("position") == "fixed",
        colour="inherit" if colour in ("inherit", "unset", "currentcolor") else _colour(colour),
        background=_background(style),
    )


def _implied_style(tag: str, attributes: dict[str, str]) -> dict[str, str]:
    """Turn the attributes of older HTML into styles, on the tags where browsers heed them."""
    style = {}
    if "hidden" in attributes:
        style["display"] = "none"
    if tag == "a" and "href" in attributes:
        style["color"] = "blue"
    if tag == "font" and attributes.get("size"):
        style["font-size"] = "medium"
    if tag in _COLOURED_BY and attributes.get(_COLOURED_BY[tag]):
        style["color"] = attributes[_COLOURED_BY[tag]].strip()
    if tag in _PAINTABLE and attributes.get("bgcolor"):
        style["background-color"] = attributes["bgcolor"].strip()
    if tag in _PAINTABLE and attributes.get("background"):
        style["background-image"] = "url()"
    return style


def _declarations(written: str) -> dict[str, str]:
    """Parse a style attribute, and write out the shorthands that matter here."""
    if len(written) > _LONGEST_STYLE:
        written = f"{written[: _LONGEST_STYLE // 2]};{written[-_LONGEST_STYLE // 2 :]}"
    if "&" in written:
        written = html.unescape(_LONG_NUMBER.sub("", written)).lower()
    if "/*" in written or "url(" in written:
        written = _NOT_DECLARED.sub("", written)
    rules = written.split(";")
    if "important" in written:
        rules.sort(key=lambda rule: "important" in rule)
        rules = [_IMPORTANT.sub("", rule) for rule in rules]
    style = {}
    for rule in rules:
        name, _, value = rule.partition(":")
        name = name.strip()
        value = value.strip()[:_LONGEST_VALUE]
        if name == "font" and value != "inherit":
            style["font-size"] = size[0] if (size := _FONT_SIZE.search(value)) else "medium"
        elif name == "background":
            colours = [word for word in _COLOUR_WORD.findall(value)[:8] if _colour(word)]
            is_image = "url(" in value or "gradient" in value or ("(" in value and not colours)
            style["background-color"] = colours[-1] if colours else "transparent"
            style["background-image"] = "url()" if is_image else "none"
        elif value:
            style[name] = value
    return style


def _is_clipped(style: dict[str, str]) -> bool:
    """Say whether an element is transparent, or is cut down to nothing."""
    opacity = _pixels(style.get("opacity", ""), 1.0)
    if opacity is not None and opacity <= FAINT:
        return True
    if style.get("overflow", style.get("overflow-y")) in ("hidden", "clip"):
        sizes = (_pixels(style.get(name, "")) for name in _SIZES)
        if any(size is not None and 0 <= size <= 1 for size in sizes):
            return True
    clip = style.get("clip-path", style.get("clip", ""))
    return bool(_CLIPPED.match(clip) or _SHRUNK.search(style.get("transform", "")))


def _font_size(value: str) -> tuple[float, float]:
    """Return a size as pixels, and as a share of the outer size."""
    if value in ("inherit", "unset", "smaller", "larger"):
        return 0.0, 1.0
    size = _pixels(value, whole=USUAL_SIZE)
    if size is None or size < 0:
        return USUAL_SIZE, 0.0
    is_relative = value.endswith(("%", "em", "ex", "ch")) and not value.endswith("rem")
    return (0.0, size / USUAL_SIZE) if is_relative else (size, 0.0)


def _shift(style: dict[str, str]) -> float:
    """Add up what moves an element. Small moves are left out, so that few looks are distinct."""
    forward = [style.get("margin-left", ""), style.get("margin-top", "")]
    forward += style.get("margin", "").split()[:4:3]
    forward += _TRANSLATED.findall(style.get("transform", ""))
    backward = []
    if style.get("position") in ("absolute", "fixed", "relative"):
        forward += style.get("left", ""), style.get("top", "")
        backward = [style.get("right", ""), style.get("bottom", "")]
    moves = [_pixels(value) or 0 for value in forward if value]
    moves += (-(_pixels(value) or 0) for value in backward)
    return sum(move for move in moves if abs(move) > 100)


def _pixels(value: str, whole: float = SCREEN_WIDTH) -> float | None:
    """Read a length, of which 100% is `whole`."""
    length = _LENGTH.fullmatch(value)
    if not length:
        return None
    unit = whole / 100 if length[2] == "%" else _PIXELS.get(length[2])
    return None if unit is None else float(length[1]) * unit


def _background(style: dict[str, str]) -> Paint:
    """An image, a shadow or a colour that lets some through makes the background unknown."""
    if {style.get("background-image", "none"), style.get("text-shadow", "none")} != {"none"}:
        return None
    value = style.get("background-color", "inherit")
    colour = _colour(value)
    if value in ("inherit", "initial", "unset", "none") or (colour and not colour[3]):
        return "inherit"
    return colour if colour and colour[3] == 1 else None


@lru_cache(maxsize=1024)
def _colour(value: str) -> Colour | None:
    """Read a colour. Mail programs take six hexadecimal digits even without their `#`."""
    if digits := _HEX.fullmatch(value):
        red, green, blue = bytes.fromhex(digits[1])
        return red / 255, green / 255, blue / 255, 1.0
    colour = parse_color(value[:_LONGEST_VALUE])
    return tuple(colour) if isinstance(colour, tuple) else None
