"""Which class an experiment is to catch, when the user has not said."""

import re
from collections.abc import Mapping

from stream_nb.messages import class_key

_TO_CATCH = frozenset(
    {"junk", "phish", "phishing", "scam", "fraud", "1", "1.0", "+1", "true", "yes"}
)
_TO_PASS = frozenset({"ham", "legit", "legitimate"})
_NEGATION = re.compile(r"^(not|non|no)[\W_]*")


def usual_positive(counts: Mapping[str, int]) -> str | None:
    """Choose by the classes' names, and only failing that by their numbers of messages.

    A corpus may well hold more spam than ham, so rarity alone would turn false alarms around.

    >>> usual_positive({"ham": 1, "Spam": 9}), usual_positive({"cats": 1, "dogs": 9})
    ('Spam', 'cats')
    """
    keys = {class_key(name): name for name in counts}
    if len(keys) > 1 and "spam" in keys:
        return keys["spam"]
    if len(keys) != 2:
        return None
    first, second = keys
    is_first_marked = _is_marked(first, second)
    if is_first_marked != _is_marked(second, first):
        return keys[first if is_first_marked else second]
    return max(counts, key=lambda name: (-counts[name], name))  # On a tie, the later name.


def _is_marked(key: str, other: str) -> bool:
    """Whether the names of two classes say that the first is the one to catch."""
    if key in _TO_PASS:
        return False
    if key in _TO_CATCH:
        return not (key == "1" and other.isdecimal() and other != "0")  # Not 1 beside 2.
    return other in _TO_PASS or _NEGATION.sub("", other) == key
