"""From messages to features: split each message into named fields, and scan them all at once."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter

import numpy as np

from stream_nb.messages import Content, Document, text_of
from stream_nb.settings import ModelSettings
from stream_nb.text.feature_fields import field_features, spell_field
from stream_nb.text.recipes import BODY, FieldRecipe, ParsedMail, field_recipe, with_text
from stream_nb.text.scanner import FieldBatch, Scanner, not_text
from stream_nb.text.signs import SIGN_BYTES
from stream_nb.text.spelling import Letters, Spelling
from stream_nb.text.tokens import Tokens, tenant_hash

MAX_EMBEDDED_CHARACTERS = 4096
_BARE = Document("")


class Tokenizer:
    """Turns messages into the hashes of their features, for one thread at a time.

    Parameters
    ----------
    settings
        The model's settings. `variant`, `ngrams`, `stop_words` and `mail` bear on the features.

    Examples
    --------
    >>> tokenizer = Tokenizer(ModelSettings(variant="multinomial"))
    >>> list(tokenizer.spell("Win £5 at www.example.com!").values())
    ['Win', '£', '5', 'at', 'www', 'example.com', 'example', 'com']
    """

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._is_mail = settings.mail
        self._embeds = bool(settings.embedding)
        names: Sequence[str] = [BODY]
        if settings.mail:
            from stream_nb.text import mail  # Its parsers are slow to import.

            names = mail.FIELDS
            self._read_mail = mail.read_mail
        recipes = [field_recipe(settings, name) for name in names]
        self._recipe_rows = {name: row for row, name in enumerate(names)}
        """The place of each field's recipe among the scanner's."""
        self._prefixes = [f"{name}:" if name else "" for name in names]
        """What starts the spelling of a feature, for each field."""
        stop_words = Scanner([FieldRecipe()]).scan(FieldBatch.of_texts(settings.stop_words))
        self._scanner = Scanner(recipes, np.sort(stop_words.hashes))

    def __reduce__(self) -> tuple[type["Tokenizer"], tuple[ModelSettings]]:
        """Copy only the settings: machine code cannot be pickled, and the rest is scratch."""
        return Tokenizer, (self._settings,)

    def scan(self, contents: Sequence[Content]) -> Tokens:
        """Hash a batch of messages. Only raw mail may be bytes."""
        if not self._embeds:
            return self._scan(contents)
        texts = list(map(self._split, contents))
        if self._is_mail:  # So that each is parsed once.
            contents = list(map(with_text, contents, [ParsedMail(each, False) for each in texts]))
        return _with_signs(self._scan(contents), list(map(_to_embed, texts)))

    def _scan(self, contents: Sequence[Content]) -> Tokens:
        if not self._is_mail:
            with suppress(TypeError):  # Most batches hold only strings, and need no look at each.
                return self._scanner.scan(FieldBatch.of_texts(contents))
        if Document in map(type, contents):
            texts = [item.text if type(item) is Document else item for item in contents]
            return _with_documents(self._scan(texts), contents)
        return self._scanner.scan(self._as_fields(contents))

    def scan_message(self, content: Content) -> Tokens:
        """Hash one message, into arrays that are valid until the next call."""
        if type(content) is str and not self._is_mail and not self._embeds:
            return self._scanner.scan_text(content)
        return self.scan([content])

    def spell(self, content: Content) -> dict[int, str]:
        """Map each feature's hash to the message's own words. Features may share their words."""
        tokens = self.scan([content])
        letters, words, prefixes, fields = self.spell_batch([content])
        names = letters.shown(np.column_stack([prefixes, words])) + letters.shown(fields[:, None])
        features = tokens.hashes[: len(words)].tolist() + tokens.fields.tolist()
        spelled: dict[int, str] = {}
        for feature, name in zip(features, names, strict=True):
            spelled.setdefault(feature, name)
        return spelled

    def spell_batch(self, contents: Sequence[Content]) -> Spelling:
        """Find the words behind each feature that `scan` gives, without making a string of any."""
        is_plain = not self._is_mail and set(map(type, contents)) == {str}
        batch = FieldBatch.of_texts(contents) if is_plain else self._as_fields(contents)
        points, spans, recipe_rows = self._scanner.spell(batch)
        fields = [
            spell_field(*field)
            for content in (() if is_plain else contents)
            if isinstance(content, Document)
            for field in field_features(content).values()
        ]
        letters = Letters()
        return Spelling(
            letters,
            words=letters.add(points, spans),
            prefixes=letters.add_texts(self._prefixes)[recipe_rows],
            fields=letters.add_texts(fields),
        )

    def _as_fields(self, contents: Sequence[Content]) -> FieldBatch:
        texts: list[str] = []
        recipe_rows: list[int] = []
        first_fields = [0]
        for content in contents:
            fields = self._split(content)
            texts += fields.values()
            recipe_rows += map(self._recipe_rows.__getitem__, fields)
            first_fields.append(len(texts))
        return FieldBatch(texts, recipe_rows, first_fields)

    def _split(self, content: Content) -> dict[str, str]:
        """Return a message's text by field."""
        text: object = text_of(content)
        if isinstance(text, ParsedMail):
            return text.fields
        if self._is_mail and isinstance(text, (str, bytes)):
            return self._read_mail(text)
        if not isinstance(text, str):
            raise not_text(text)
        return {BODY: text}


def _with_documents(tokens: Tokens, contents: Sequence[Content]) -> Tokens:
    """Add the feature fields, the tenants and the signs of the messages that have them."""
    documents = [item if type(item) is Document else _BARE for item in contents]
    if any(map(attrgetter("fields"), documents)):
        features = list(map(field_features, documents))
        tokens = tokens._replace(
            fields=np.fromiter(chain.from_iterable(features), np.uint64),
            field_bounds=np.cumsum([0, *map(len, features)], dtype=np.int64),
        )
    names = list(map(attrgetter("tenant"), documents))
    hashes = {name: 0 if name is None else tenant_hash(name) for name in set(names)}
    if any(hashes.values()):
        tokens = tokens._replace(tenants=np.fromiter(map(hashes.__getitem__, names), np.uint64))
    signs = list(map(attrgetter("signs"), documents))
    return _with_signs(tokens, signs) if any(signs) else tokens


def _with_signs(tokens: Tokens, runs: list[bytes]) -> Tokens:
    return tokens._replace(
        signs=np.frombuffer(bytearray().join(runs), np.uint8),
        sign_bounds=np.cumsum([0, *map(len, runs)], dtype=np.int64),
    )


def _to_embed(fields: dict[str, str]) -> bytes:
    """Return room for a message's signs, and then the start of its text, after any subject."""
    parts = (fields.get(name, "").lstrip()[:MAX_EMBEDDED_CHARACTERS] for name in ("subject", BODY))
    text = "\n".join(filter(None, parts))[:MAX_EMBEDDED_CHARACTERS]
    return bytes(SIGN_BYTES) + text.encode(errors="replace") if text else b""
