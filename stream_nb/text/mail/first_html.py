"""HTML as the first recipe read it. Stored counts depend on it: change nothing here."""

import re
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

MAX_TAGS = 20_000
"""Building a tree is quadratic in its depth, so later tags are only stripped."""
_FEW_TAGS, _FEW_CHARACTERS = 300, 100_000

_SPACE = r"\t\n\f\r "
_VALUE = rf"""[{_SPACE}]*+=[{_SPACE}]*+(?:"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+)"""
_ATTRIBUTE = rf"(?:[{_SPACE}/]*+[^{_SPACE}/>][^{_SPACE}/>=]*+(?:{_VALUE})?+)"
_MARKUP = re.compile(
    rf"<!(?=--).*?(?:--!?>|\Z)|<(script|style)[{_SPACE}/>].*?(?:</\1[^>]*+>?|\Z)"
    rf"|<(?P<tag>/?[a-z][^{_SPACE}/>]*+)(?P<attributes>{_ATTRIBUTE}{{0,32}}+){_ATTRIBUTE}*+[^>]*+>?"
    r"|<[!?/][^>]*+>?",
    re.DOTALL | re.IGNORECASE | re.ASCII,
)
_FORMATTING = re.compile("a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u")
_BLOCK = re.compile(
    "address|article|aside|blockquote|br|button|caption|center|dd|div|dl|dt|footer|form|h[1-6]"
    "|header|hr|li|main|nav|ol|option|p|pre|section|table|td|th|tr|ul"
)
_UNSHOWN = frozenset(["title", "template", "iframe", "noembed", "noframes"])
_STYLING = frozenset(["style", "hidden", "color", "text", "background", "bgcolor", "href"])
_NOUGHT = re.compile(r"(?:0++\.?|\.0)0*+[a-z%]*")
_TINY = re.compile(rf"{_NOUGHT.pattern}|(?:1|0?\.\d+)p[xt]")
_LONGEST_VALUE, _LONGEST_STYLE = 40, 1_000_000
_COLOURS = {"white": "ffffff", "fff": "ffffff", "black": "000000", "000": "000000"}


class Page(NamedTuple):
    text: str
    links: list[str]


class _Look(NamedTuple):
    """What an element inherits, and may set anew. An empty colour is not known."""

    size: str = ""
    visibility: str = ""
    colour: str = ""
    background: str = ""

    @property
    def legible(self) -> bool:
        return not (
            _TINY.fullmatch(self.size)
            or self.visibility == "hidden"
            or (self.colour and self.colour == self.background)
        )


def read_html(html: str) -> Page:
    """Return the visible text, and the addresses of visible links and images.

    >>> read_html('<p>Cl<b>aim</b><i hidden>no</i> <a href="http://a.example">it</a>')
    Page(text='Claim it', links=['http://a.example'])
    """
    tame, rest = _tame(html)
    root = LexborHTMLParser(tame, options=LexborDocumentOptions.WO_EVENTS).body
    pieces: list[str] = []
    links: list[str] = []
    # A style sheet can paint any background, so then white text may well be legible.
    canvas = _Look(background="" if "<style" in html.lower() else "ffffff")
    pending: list[tuple[LexborNode | None, _Look]] = [(root, canvas)]
    while pending:
        node, look = pending.pop()
        if node is None:
            pieces.append(" ")
        elif node.is_text_node:
            pieces.append((node.text_content or "") if look.legible else "")
        elif (tag := node.tag) not in _UNSHOWN and (own := _look(given := node.attributes, look)):
            addresses = filter(None, map(given.get, ("href", "src")))
            links += (address for address in addresses if not address.startswith("data:"))
            children = [(child, own) for child in node.iter(include_text=True)]
            gap = [(None, own)] if _BLOCK.fullmatch(tag or "") else []
            pending += gap + children[::-1] + gap
    return Page(f"{''.join(pieces)} {rest}".strip(), links)


def _tame(html: str) -> tuple[str, str]:
    """Rewrite the tags so that parsing takes bounded time. Return that, and the text past it.

    The parser is quadratic in the attributes of a tag, and of all `html` and `body` tags together.
    It also repeats unclosed formatting tags in every paragraph, unless they have another name.
    """
    matches = list(islice(_MARKUP.finditer(html), MAX_TAGS))
    prefix = "x-" if len(matches) > _FEW_TAGS or len(html) > _FEW_CHARACTERS else ""
    pieces: list[str] = []
    end = roots = 0
    for match in matches:
        tag, attributes = (match["tag"] or "!").lower(), match["attributes"] or ""
        if _FORMATTING.fullmatch(name := tag.lstrip("/")):
            tag = tag.replace(name, prefix + name)
        elif tag in ("html", "body") and (roots := roots + 1) > 2:
            attributes = ""
        pieces += html[end : match.start()], "<", (tag + attributes).replace("<", "&lt;"), ">"
        end = match.end()
    if len(matches) < MAX_TAGS:
        return "".join(pieces) + html[end:], ""
    return "".join(pieces), _MARKUP.sub(" ", html[end:])


def _look(attributes: dict[str, str | None], outer: _Look) -> _Look | None:
    """Return how an element looks, or None if it and all that it holds are hidden."""
    if _STYLING.isdisjoint(attributes):
        return outer
    written = (attributes.get("style") or "")[:_LONGEST_STYLE]
    declared = "".join(written.lower().split()).replace("!important", "")
    style = dict(rule.partition(":")[::2] for rule in declared.split(";"))
    sizes = (style.get(name, "") for name in ("height", "max-height", "width", "max-width"))
    if (
        "hidden" in attributes
        or style.get("display") == "none"
        or _NOUGHT.fullmatch(style.get("opacity", ""))
        or (style.get("overflow") == "hidden" and any(map(_NOUGHT.fullmatch, sizes)))
    ):
        return None
    colour = style.get("color") or attributes.get("color") or attributes.get("text")
    painted = [value for name, value in style.items() if name.startswith("background")]
    background = "".join(painted) or attributes.get("background") or attributes.get("bgcolor")
    return _Look(
        style.get("font-size", outer.size)[:_LONGEST_VALUE],
        style.get("visibility", outer.visibility),
        _colour(colour) if colour else "" if "href" in attributes else outer.colour,
        _colour(background) if background else outer.background,
    )


def _colour(written: str) -> str:
    name = written[:_LONGEST_VALUE].lower().lstrip("#")
    return _COLOURS.get(name, name)
