"""Keeps right-to-left text from reordering the flags and numbers around it.

A class's name may turn up in any sentence of the report, so all of the page's text comes this way.
"""

import re

from markupsafe import Markup, escape

_TURNS = (
    "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
    "\u200f\u202a-\u202e\u2066-\u2068"
)
"""The scripts that run from right to left, and the controls that make any other text do so."""
_RUN = re.compile(rf"[{_TURNS}](?:[\d _.,/\-\u200c\u200d]*+[{_TURNS}])*(?:[ _-]?\d+)?")
"""Words of those scripts, with any number that ends them, as in a name such as "level 2"."""


def as_html(value: object) -> Markup:
    """Escape a value, and isolate its right-to-left runs. A flag that is copied stays the same."""
    if isinstance(value, Markup):
        return value
    return Markup(_RUN.sub(r"<bdi>\g<0></bdi>", str(escape(value))))


def as_plain_text(text: str) -> str:
    """Isolate a text's right-to-left runs with invisible characters, as a picture needs."""
    return _RUN.sub("\N{FIRST STRONG ISOLATE}\\g<0>\N{POP DIRECTIONAL ISOLATE}", text)
