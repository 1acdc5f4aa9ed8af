"""Telling that two texts are near-copies of one template, with another number, name or link.

A text's *sketch* is a MinHash of its runs of four characters, so it works in any script, and two
sketches agree in about the share of runs that their texts have in common. Only the start of a text
is read, which bounds the cost. The model's own signatures (models/counting/campaigns.py) cannot
serve: they depend on its settings, and exist only while it learns a label.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_nb.text.recipes import BODY, ParsedMail

Sketch = bytes
"""It has a fixed size, and is the same in every process."""

EXCERPT_CHARACTERS = 1000

_RUN = 4
_HASHES = 128
_LEAST_SHARE = 0.5
_MULTIPLIERS = np.array([xxh3_64_intdigest(b"", seed) | 1 for seed in range(_HASHES)], np.uint64)
_LINK = r"(?:https?://|www\.)[!-~]+|[a-z\d.-]{1,64}(?:@|\.[a-z]+/)[!-~]+"
_NUMBER = r"[a-z]*\d[a-z\d]*(?:[.,:/-]\d+)*"
_CHANGING = re.compile(rf"(?<![a-z\d])(?:{_LINK}|{_NUMBER})")


def excerpt(text: str | bytes | ParsedMail) -> str:
    """Return the start of a text or, of a parsed mail, the sender, the subject and the body."""
    if isinstance(text, bytes):
        return text[:EXCERPT_CHARACTERS].decode(errors="replace")
    if isinstance(text, str):
        return text[:EXCERPT_CHARACTERS]
    fields = text.fields
    headers = [f"{name.title()}: {fields[name]}" for name in ("from", "subject") if name in fields]
    body = " ".join(fields[BODY].split(maxsplit=EXCERPT_CHARACTERS)[:EXCERPT_CHARACTERS])
    return "\n".join([*headers, body])[:EXCERPT_CHARACTERS]


def sketch(text: str) -> Sketch:
    """Sketch the start of a text. All its links, addresses and numbers read alike."""
    folded = unicodedata.normalize("NFKC", text[:EXCERPT_CHARACTERS]).casefold()
    spaced = " ".join(folded[:EXCERPT_CHARACTERS].split())
    template = _CHANGING.sub("0", spaced).ljust(_RUN)
    runs = {template[start : start + _RUN] for start in range(len(template) - _RUN + 1)}
    hashes = [xxh3_64_intdigest(run.encode("utf-8", "surrogatepass")) for run in runs]
    least: np.ndarray = np.outer(np.array(hashes, np.uint64), _MULTIPLIERS).min(axis=0)
    return least.astype("<u2").tobytes()


def nearest(sought: Sketch, others: Sequence[Sketch]) -> int | None:
    """Return the index of the sketch that is most like one, or None if none is a near-copy."""
    table = np.frombuffer(b"".join(others), "<u2").reshape(-1, _HASHES)
    shares = (table == np.frombuffer(sought, "<u2")).mean(axis=1)
    return int(shares.argmax()) if shares.max(initial=0) >= _LEAST_SHARE else None
