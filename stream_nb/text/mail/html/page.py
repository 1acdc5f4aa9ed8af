"""Read a page of HTML: strip its tags, and leave out the text that its styles hide."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import compress, count
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from css_inline import CSSInliner, InlineError
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from stream_nb.jit.compiler import unchecked
from stream_nb.text.mail.html import costs
from stream_nb.text.mail.html.looks import SCREEN_WIDTH, Look
from stream_nb.text.mail.html.styles import Style, read_style
from stream_nb.text.mail.html.tags import (
    GAP,
    MAX_ELEMENTS,
    STACK,
    SUMMARY,
    UNSHOWN_NAMES,
    Stripped,
    strip_tags,
)

_LONGEST_CACHED = 4000
"""A page with a longer style empties the caches, which would otherwise hold on to it."""
_GAP = chr(GAP)
_MEDIA_WIDTH = re.compile(r"(and\s*)?\(\s*(min|max)-(?:device-)?width\s*:\s*(\d{1,9})\w*\s*\)")
_MEDIA_QUERY = re.compile(r"@(?i:media)[^{}<@]{0,300}")
_LIBRARY_ATTRIBUTE = re.compile("-(?i:css-inline)")
"""With these attributes, a page could tell the library to pass over its styles."""
_UNSHOWN_WITH_TAGS = re.compile(rf"<(?i:{'|'.join(UNSHOWN_NAMES)})\b(?![^<]*+</)")
_RAW_TEXT_WITH_TAGS = re.compile(rf"(?!<(?i:template)){_UNSHOWN_WITH_TAGS.pattern}")
"""The start of an unshown element that holds tags, unless it is a template. No browser shows a
template once it is closed."""
_UNKNOWN_CANVAS = Look(colour=None, background=None)


class Page(NamedTuple):
    """What a reader sees of a page."""

    text: str
    links: str
    """The addresses of visible links and images, one to a line."""


@dataclass(frozen=True, slots=True, eq=False)
class _Judged:
    """A look, and whether it hides text. It is hashed by identity, which is far quicker."""

    look: Look
    hides: bool
    may_hide: bool
    """Whether it would hide text, if its element were not within those that paint its
    background."""


class _Reading:
    """One pass over a page: its runs of text, and the look of each."""

    def __init__(self, html: str) -> None:
        source = html.encode(errors="replace").replace(b"\0", b"").replace(b"\1", b"")
        self._out = out = _room_for(len(source))
        _strip_tags(source, out)
        self.summary: dict[str, int] = dict(
            zip(SUMMARY.names or (), out.summary.item(), strict=True)
        )

    def may_hide_text(self) -> bool:
        """Say whether what is seen could depend on a style sheet, or on repairs to the nesting."""
        if self.summary["sheets"] or self.summary["endless"] or self.summary["uncounted"]:
            return True
        if self.summary["misnested"]:
            return any(map(attrgetter("may_hide"), self._looks))
        return any(self._hides) and any(self._runs[i].strip() for i in self._hidden)

    def page(self) -> Page:
        """Return the legible text, and the links of the elements that are not removed."""
        links = self._items(self._out.links, "links")
        if any(self._hides):
            text = self._legible_text()
            holders = self._out.link_holders[: len(links)].tolist()
            held = zip(links, holders, strict=True)
            links = [link for link, holder in held if not self._looks[holder].look.is_removed]
        else:
            text = self._text.replace("\0", "")
        addresses = "\n".join([link for link in links if link and not link.startswith("data:")])
        return Page(_unescape(text).strip(), addresses.replace("&amp;", "&"))

    def _legible_text(self) -> str:
        """Text that cannot be read may still part the words around it."""
        runs = self._runs.copy()
        for i in self._hidden:
            parts_words = _GAP in runs[i] or runs[i].isspace()
            is_removed = self._looks[self._out.run_holders[i]].look.is_removed
            runs[i] = " " if parts_words and not is_removed else ""
        return "".join(runs)

    @cached_property
    def _looks(self) -> list[_Judged]:
        """The look of the page, and then of each styled element."""
        # A style sheet that is still in the page can paint any background.
        looks = [_judged(_UNKNOWN_CANVAS if self.summary["sheets"] else Look())]
        parents = self._out.parents[: self.summary["styled"]].tolist()
        stylings = self._items(self._out.styles, "styles")
        # A parent comes before its children, so its look is in the list by the time it is needed.
        looks.extend(map(_resolve, stylings, map(looks.__getitem__, parents)))
        if self.summary["styles"] > _LONGEST_CACHED and max(map(len, stylings)) > _LONGEST_CACHED:
            _style.cache_clear()
            _resolve.cache_clear()
        return looks

    @cached_property
    def _hides(self) -> list[bool]:
        return list(map(attrgetter("hides"), self._looks))

    @cached_property
    def _hidden(self) -> list[int]:
        """Which of the runs cannot be read."""
        holders = self._out.run_holders[: self.summary["runs"]].tolist()
        return list(compress(count(), map(self._hides.__getitem__, holders)))

    @cached_property
    def _runs(self) -> list[str]:
        return self._text.split("\0")[:-1]

    @property
    def _text(self) -> str:
        """All runs, each followed by a NUL. `&nbsp;` is often their only character reference."""
        text = str(self._out.text[: self.summary["text"]].data, "utf-8", "replace")
        return text.replace("&nbsp;", " ") if "&" in text else text

    def _items(self, output: Any, name: str) -> list[str]:
        return str(output[: self.summary[name]], "utf-8", "replace").split("\0")[:-1]


def read_html(html: str) -> Page:
    """Return the visible text, and the addresses of visible links and images.

    Most pages hide nothing, and need one quick pass. The others are first parsed as a browser
    would, and written out with every tag closed and with the style sheets applied. The text
    that stands for an image is read, as a mail program that loads no images shows it.

    >>> read_html('<p>Cl<b>aim</b><i hidden>no</i> <a href="http://a.example">it</a>')
    Page(text='Claim it', links='http://a.example')
    """
    reading = _Reading(html)
    if not reading.may_hide_text():
        return reading.page()
    summary = costs.at_worst(html, reading.summary)
    if costs.is_cheap_to_parse(summary):
        with suppress(InlineError):
            reading = _Reading(_repaired(html, summary))
    elif summary["uncounted"]:  # When in doubt, hide nothing.
        doubtful = _UNSHOWN_WITH_TAGS if summary["endless"] else _RAW_TEXT_WITH_TAGS
        reading = _Reading(doubtful.sub("<span", html))
    return reading.page()


def _repaired(html: str, summary: dict[str, int]) -> str:
    """Write a page out as a browser has parsed it, with its style sheets applied if affordable."""
    if not summary["sheets"] or not costs.is_cheap_to_style(html, summary):
        return _parsed(html).html or ""  # This parser is the quicker one.
    html = html.encode(errors="replace").decode()  # The library refuses half a surrogate pair.
    html = _MEDIA_QUERY.sub(_judge_widths, costs.without_nested_selectors(html))
    return _inliner().inline(_LIBRARY_ATTRIBUTE.sub("-", html))


def _parsed(html: str) -> LexborHTMLParser:
    return LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)


def _room_for(size: int) -> Stripped:
    """Make the kernel's output for a page of so many bytes. Untouched memory costs nothing."""
    elements = min(size // 3, MAX_ELEMENTS) + 2
    stack = np.empty(elements, STACK)
    stack[0] = 0
    return Stripped(
        text=np.empty(size + 2 * elements + 2, np.uint8),
        run_holders=np.empty(2 * elements, np.int32),
        links=np.empty(size + 1, np.uint8),
        link_holders=np.empty(size // 3 + 1, np.int32),
        styles=np.empty(2 * size + 2, np.uint8),
        parents=np.empty(elements, np.int32),
        stack=stack,
        summary=np.zeros(1, SUMMARY),
    )


_strip_tags = unchecked(strip_tags, b"", _room_for(0))


@lru_cache(maxsize=1 << 12)
def _style(styling: str) -> Style:
    """Read an element's name and attributes as the kernel wrote them."""
    tag, *items = styling.lower().split("\1")
    backwards = zip(items[-2::-2], items[::-2], strict=True)  # The first of a name counts.
    return read_style(tag, dict(backwards))


@lru_cache(maxsize=1 << 14)
def _resolve(styling: str, outer: _Judged) -> _Judged:
    """Return the look of an element."""
    return _judged(_style(styling).applied_to(outer.look))


@lru_cache(maxsize=1 << 12)
def _judged(look: Look) -> _Judged:
    hides = not look.is_legible()
    on_canvas = look._replace(background=Look().background)
    return _Judged(look, hides, hides or not on_canvas.is_legible())


def _judge_widths(query: re.Match[str]) -> str:
    return _MEDIA_WIDTH.sub(_judge_width, query[0].lower())


def _judge_width(condition: re.Match[str]) -> str:
    """Drop a media query's condition on the width if it holds. The library passes over the rest."""
    conjunction, bound, width = condition.groups()
    holds = int(width) <= SCREEN_WIDTH if bound == "min" else int(width) >= SCREEN_WIDTH
    return ("" if conjunction else "all") if holds else condition[0]


@cache
def _inliner() -> CSSInliner:
    """Make a parser that never loads a linked style sheet, from a file or from the network."""
    return CSSInliner(
        style_tags="inline",
        link_tags="remove",
        keep_uninlined_css="none",
        media_type="screen",
    )


def _unescape(text: str) -> str:
    """Write out character references, such as `&amp;`."""
    if "&" not in text:
        return text
    body = _parsed("<body>" + text.replace("<", "&lt;")).body
    return body.text() if body else text
