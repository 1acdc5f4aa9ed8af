"""Which features are taken from each field of a message.

Models store the features' hashes, so the recipe is a stored format, and has a version, `RECIPE`:

1. The first release.
2. `adaptive` sees through disguises and filler, and mail is read as its recipient sees it.
3. Mail gives the text that stands for an image, and attached pages, texts and mails too.

An ordinary word has the same hash in every version, so only the latest one is implemented. A
message that was learned by an older one is taken back by the latest: its class counts stay exact,
no counter goes below zero, and a feature that only the older one found is left behind.
"""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from stream_nb.messages import Document
from stream_nb.settings import ModelSettings
from stream_nb.text.words import LETTER, PUNCTUATION, SYMBOL, UNSPACED, Array

BODY = ""
"""The name of the field that is a plain text, or the body of a mail."""

PLAIN_RECIPE = 0
"""Stored in the place of a version with a kept mail that could only be read plainly."""

_ALL = 1 << 62


class UnparsableMail(NamedTuple):
    """A kept raw mail that the parsers once failed on. It is read plainly again, to unlearn it."""

    raw: str | bytes


class ParsedMail(NamedTuple):
    """The text of each of a mail's fields, which the tokenizer takes in place of the raw mail."""

    fields: dict[str, str]
    is_plain: bool
    """The parsers failed on it, so it was read plainly."""


def with_text(content: Any, text: UnparsableMail | ParsedMail) -> Any:
    """Replace a message's text, and keep any feature fields and tenant."""
    return msgspec.structs.replace(content, text=text) if type(content) is Document else text


class FieldRecipe(NamedTuple):
    """Which features one field of a message has. By default, every word and mark each time."""

    salt: int = 0
    """Mixed into each hash, so that a word is another feature in another field."""
    kept: int = LETTER | SYMBOL | UNSPACED | PUNCTUATION
    """The kinds of character that make words. The others separate them."""
    limit: int = _ALL
    """How many such characters are learned from."""
    stem: int = _ALL
    """How many of a word's letters tell it from other words."""
    ngrams: int = 1
    phrased: int = _ALL
    """Runs of words are features among this many first words."""
    opening: int = 0
    """This many first words count again, as part of the opening."""
    digit_runs: bool = False
    distinct: bool = False
    unmasks: bool = False
    """Undo disguises, score what lies past the limit, and add to the message's lead."""


def field_recipe(settings: ModelSettings, name: str) -> FieldRecipe:
    """Return the recipe by which a model reads the field of this name."""
    recipe = FieldRecipe(salt=salt(name), ngrams=settings.longest_ngram)
    if settings.variant == "adaptive":
        recipe = recipe._replace(
            limit=8000,
            stem=6,
            phrased=200,
            opening=8,
            digit_runs=True,
            distinct=True,
            unmasks=True,
        )
    else:
        kept = recipe.kept & ~PUNCTUATION
        recipe = recipe._replace(kept=kept, distinct=settings.variant == "bernoulli")
    if name in (BODY, "subject"):
        return recipe
    # Programs write the other fields, so their punctuation and phrasing only repeat evidence.
    return recipe._replace(kept=recipe.kept & ~PUNCTUATION, ngrams=1, opening=0, unmasks=False)


def salt(name: str) -> int:
    """Return a field's salt. The body has none: its words are those of a plain text."""
    return xxh3_64_intdigest(name.encode("utf-8", "surrogatepass")) if name else 0


def as_array(recipes: list[FieldRecipe]) -> Array:
    """Lay recipes out as rows, for the kernel."""
    columns = [(name, "u8" if name == "salt" else "i8") for name in FieldRecipe._fields]
    return np.array(recipes, columns)
