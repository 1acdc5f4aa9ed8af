"""How an element looks, as far as that decides whether its text can be read."""

import html
import re
from functools import lru_cache
from typing import NamedTuple

from tinycss2.color3 import parse_color  # type: ignore[import-untyped]

Colour = tuple[float, float, float, float]
"""Red, green, blue and opacity, each from 0 to 1."""

_USUAL_SIZE = 16.0
_TINY_SIZE = 1.5
_FAINT = 0.07
"""Text is not legible if no channel of its colour differs from the background's by more."""
_FAR = 900
"""Text moved so many pixels up or left, or thrice as many down or right, is off screen."""
_LONGEST_STYLE = 10_000
_LONGEST_VALUE = 60

_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16}
_SHARES = {"em": 1, "ex": 0.5, "ch": 0.5, "%": 0.01, "vw": 0.01, "vh": 0.01}
_LENGTH = re.compile(r"([+-]?(?:\d{1,9}\.?\d{0,9}|\.\d{1,9}))([a-z%]*)")
_FONT_SIZE = re.compile(r"(?<![\w./])(?:\d*\.?\d+[a-z%]+|0\b|[a-z-]*(?:small|medium|large)\b)")
_NOT_DECLARED = re.compile(r"/\*.*?(?:\*/|\Z)|(?<=url\()[^)]*+", re.DOTALL)
_IMPORTANT = re.compile(r"!\s*important")
_COLOUR_WORD = re.compile(r"[#\w-]+(?:\([^()]*\))?")
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:[5-9]\d|100)%\)|circle\(0\w*\)")
_SHRUNK = re.compile(r"scale[xy]?\(0(?:\.0\d*)?[,)]")
_TRANSLATED = re.compile(r"translate[xy]?\(([^,)]*)")
_PAINTABLE = frozenset(["body", "table", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee"])
_SIZES = ("height", "max-height", "width", "max-width")


class Look(NamedTuple):
    """What an element passes on to those within it. A colour of None is not known."""

    is_removed: bool = False
    """Nothing within it is shown, whatever its own style."""
    is_invisible: bool = False
    size: float = _USUAL_SIZE
    indent: float = 0.0
    shift: float = 0.0
    """How far it is moved to the right and down, both added up."""
    colour: Colour | None = (0.0, 0.0, 0.0, 1.0)
    background: Colour | None = (1.0, 1.0, 1.0, 1.0)

    def is_legible(self) -> bool:
        """Say whether text that looks like this can be read."""
        if self.is_removed or self.is_invisible or self.size < _TINY_SIZE:
            return False
        if not -_FAR < self.shift + min(self.indent, 0) < 3 * _FAR:
            return False
        if self.colour is None:
            return True
        channels = zip(self.colour[:3], self.background or (), strict=False)
        contrast = max((abs(front - back) for front, back in channels), default=1.0)
        return contrast * self.colour[3] > _FAINT


def look_of(tag: str, attributes: dict[str, str], outer: Look) -> Look:
    """Return the look of an element that lies within one that looks like `outer`."""
    style = _implied_style(tag, attributes) | _declarations(attributes.get("style", ""))
    if outer.is_removed or _is_removed(style):
        return Look(is_removed=True)
    visibility = style.get("visibility", "inherit")
    indent = _pixels(style.get("text-indent", ""), 1000)
    return Look(
        is_invisible=visibility in ("hidden", "collapse")
        or (outer.is_invisible and visibility == "inherit"),
        size=_font_size(style.get("font-size", "inherit"), outer.size),
        indent=outer.indent if indent is None else indent,
        shift=_shift(style, outer.shift),
        colour=_text_colour(style.get("color", "inherit"), outer.colour),
        background=_background(style, outer.background),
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
    if colour := attributes.get({"font": "color", "body": "text"}.get(tag, "")):
        style["color"] = _with_hash(colour)
    if tag in _PAINTABLE and attributes.get("bgcolor"):
        style["background-color"] = _with_hash(attributes["bgcolor"])
    if tag in _PAINTABLE and attributes.get("background"):
        style["background-image"] = "url()"
    return style


def _with_hash(colour: str) -> str:
    return re.sub(r"^(?=[0-9a-f]{6}$)", "#", colour.strip().lower())


def _declarations(written: str) -> dict[str, str]:
    """Parse a style attribute, and write out the shorthands that matter here."""
    if len(written) > _LONGEST_STYLE:
        written = f"{written[: _LONGEST_STYLE // 2]};{written[-_LONGEST_STYLE // 2 :]}"
    rules = _NOT_DECLARED.sub("", html.unescape(re.sub(r"\d{20,}", "0", written)).lower()).split(
        ";"
    )
    style = {}
    for rule in sorted(rules, key=lambda rule: "important" in rule):
        name, _, value = map(str.strip, _IMPORTANT.sub("", rule).partition(":"))
        value = value[: 4 * _LONGEST_VALUE]
        if name == "font" and value != "inherit":
            style["font-size"] = size[0] if (size := _FONT_SIZE.search(value)) else "medium"
        elif name == "background":
            colours = [word for word in _COLOUR_WORD.findall(value) if _colour(word)]
            is_other = "url(" in value or "gradient" in value or ("(" in value and not colours)
            style["background-color"] = colours[-1] if colours else "transparent"
            style["background-image"] = "url()" if is_other else "none"
        elif value:
            style[name] = value
    return style


def _is_removed(style: dict[str, str]) -> bool:
    if style.get("display") == "none":
        return True
    opacity = _pixels(style.get("opacity", ""), 1.0)
    if opacity is not None and opacity <= _FAINT:
        return True
    if style.get("overflow", style.get("overflow-y")) in ("hidden", "clip"):
        sizes = (_pixels(style.get(name, ""), 1000) for name in _SIZES)
        if any(size is not None and 0 <= size <= 1 for size in sizes):
            return True
    clip = style.get("clip-path", style.get("clip", ""))
    return bool(_CLIPPED.match(clip) or _SHRUNK.search(style.get("transform", "")))


def _font_size(value: str, outer: float) -> float:
    size = _pixels(value, outer, em=outer)
    if size is not None and size >= 0:
        return min(size, 1000.0)
    return outer if value in ("inherit", "unset", "smaller", "larger") else _USUAL_SIZE


def _shift(style: dict[str, str], outer: float) -> float:
    """Add up what moves an element. Small moves are left out, so that few looks are distinct."""
    forward = [style.get("margin-left", ""), style.get("margin-top", "")]
    forward += style.get("margin", "").split()[:4:3]
    forward += _TRANSLATED.findall(style.get("transform", ""))
    backward = []
    position = style.get("position")
    if position in ("absolute", "fixed", "relative"):
        forward += style.get("left", ""), style.get("top", "")
        backward = [style.get("right", ""), style.get("bottom", "")]
    moves = [_pixels(value, 500) or 0 for value in forward]
    moves += (-3 * min(_pixels(value, 500) or 0, 0) for value in backward)
    return sum(move for move in moves if abs(move) > 100) + (0 if position == "fixed" else outer)


def _pixels(value: str, whole: float, em: float = _USUAL_SIZE) -> float | None:
    """Read a length, of which 100% is `whole`."""
    if not (length := _LENGTH.fullmatch(value)):
        return None
    number, unit = length.groups()
    if unit in _SHARES:
        return float(number) * _SHARES[unit] * {"%": whole, "vw": 1000, "vh": 1000}.get(unit, em)
    return float(number) * _PIXELS[unit] if unit in _PIXELS else None


def _text_colour(value: str, outer: Colour | None) -> Colour | None:
    return outer if value in ("inherit", "unset", "currentcolor") else _colour(value)


def _background(style: dict[str, str], outer: Colour | None) -> Colour | None:
    """An image, a shadow or a colour that lets some through makes the background unknown."""
    if any(style.get(name, "none") != "none" for name in ("background-image", "text-shadow")):
        return None
    value = style.get("background-color", "inherit")
    colour = _colour(value)
    if value in ("inherit", "initial", "unset", "none") or (colour and not colour[3]):
        return outer
    return colour if colour and colour[3] == 1 else None


@lru_cache(maxsize=1024)
def _colour(value: str) -> Colour | None:
    colour = parse_color(value[:_LONGEST_VALUE])
    return tuple(colour) if isinstance(colour, tuple) else None
