"""What the libraries' work on a page would cost at worst, worked out before they are given it.

A `summary` is what the kernel in `tags` has counted.
"""

import re

from stream_nb.text.mail.html.tags import MAX_ELEMENTS

MAX_PARSED_DEPTH = 512
MAX_REPEATED_BYTES = 4_000_000
"""A parser repeats the formatting tags that are left open, at worst once for every later tag."""
MAX_SHEET_WORK = 100_000_000
"""At worst, every byte of a style sheet is tried on every tag, or copied into it."""
MAX_PROPERTIES = 2000
"""Each property that an element gets is compared with all that it has. CSS has about 600."""

_PROPERTY = re.compile(r"[{;][^{};:]*+:")
_SIBLING_SELECTOR = re.compile(r":(?i:nth-|\w+-of-type|\w*\\)")
_INNER_SELECTOR = re.compile(r":(?i:is|not|where|has)\([^()\s]*+\s")
"""A selector such as `:is(a b)`, which looks at the ancestors of each ancestor."""
_HOLDS_SELECTORS = re.compile(
    r"(?i:(?<![a-z])(?:is|not|where|has|any|matches|child|host|slotted)|\\[\w\s-]{0,40})\Z"
)
"""The end of a name that may be that of a function of selectors. An escape can spell any."""
_LONGEST_NAME = 41
_FLAT_ARGUMENT = re.compile(
    r"""(?:[^()'"\\/\[{]|\[[\w\s=^$*~|-]*+(?:"[^"\\\n]*+"|'[^'\\\n]*+')?\])*+\)"""
)
_LONGEST_ARGUMENT = 300
_BRACKET = re.compile(r"\(")


def at_worst(html: str, summary: dict[str, int]) -> dict[str, int]:
    """Return the summary or, if a browser may find other tags than it counts, one of the worst."""
    if not summary["uncounted"]:
        return summary
    tags = html.count("<")
    sheets = len(html) if summary["sheets"] else 0
    worst = {"tags": tags, "deepest": tags, "attributes": len(html) // 2, "formatting": len(html)}
    return summary | worst | {"sheets": sheets}


def is_cheap_to_parse(summary: dict[str, int]) -> bool:
    """A parser's work is quadratic in the depth, in attributes, and in open formatting tags."""
    return (
        max(summary["tags"], summary["attributes"]) <= MAX_ELEMENTS
        and summary["deepest"] <= MAX_PARSED_DEPTH
        and summary["formatting"] * summary["tags"] <= MAX_REPEATED_BYTES
    )


def is_cheap_to_style(html: str, summary: dict[str, int]) -> bool:
    """A selector may look at each of an element's ancestors, or at each of its siblings."""
    sideways = summary["tags"] * (html.count("~") + len(_SIBLING_SELECTOR.findall(html)))
    upward = summary["sheets"] * (1 + summary["deepest"] // 32)
    within = len(_INNER_SELECTOR.findall(html)) * summary["deepest"] ** 2
    work = summary["tags"] * (sideways + upward + within)
    if work > MAX_SHEET_WORK or html.count("(") > MAX_ELEMENTS:
        return False
    has_room_for_many = summary["sheets"] > 4 * MAX_PROPERTIES
    return not has_room_for_many or len(set(_PROPERTY.findall(html))) <= MAX_PROPERTIES


def without_nested_selectors(html: str) -> str:
    """Spoil the name of each function such as `:is()` that may hold another, so its rule is void.

    Each level multiplies the work by the depth of the page.
    """
    return _BRACKET.sub(_spoiled_if_nesting, html)


def _spoiled_if_nesting(bracket: re.Match[str]) -> str:
    html = bracket.string
    start, end = bracket.span()
    if _FLAT_ARGUMENT.match(html, end, end + _LONGEST_ARGUMENT):
        return "("
    return " (" if _HOLDS_SELECTORS.search(html, max(start - _LONGEST_NAME, 0), start) else "("
