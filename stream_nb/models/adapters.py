"""The counting model, which takes hashes, as a `Model` of texts and as a `Model` of counts."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate
from typing import Self

import numpy as np
from msgspec.structs import replace

from stream_nb.errors import InputError, SettingsError
from stream_nb.jit.types import Floats, Hashes
from stream_nb.messages import ClassNames, Content, Document
from stream_nb.models.counting.arrays import ALL_ONES
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.decision import Decider
from stream_nb.models.explain import Explanation, explain
from stream_nb.models.protocol import Row
from stream_nb.models.tabular import rows
from stream_nb.models.tabular.base import CLASS_SETTINGS
from stream_nb.models.tabular.keys import check_hashing, hash_key, hashing_fingerprint
from stream_nb.settings import ModelSettings
from stream_nb.state.packet import Packet, require, validating
from stream_nb.text import Tokenizer, Tokens


class CountingAdapter:
    """The calls of a `Model` that do not depend on what an input is."""

    def __init__(self, counters: CountingModel) -> None:
        self.counters = counters

    @property
    def settings(self) -> ModelSettings:
        return self.counters.settings

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.counters.classes

    @property
    def class_counts(self) -> dict[Hashable, int]:
        return self.counters.class_counts

    @property
    def tokens(self) -> int:
        return self.counters.tokens

    @property
    def nbytes(self) -> int:
        return self.counters.nbytes

    def class_priors(self) -> list[float]:
        return self.counters.class_priors()

    def knows(self, name: Hashable) -> bool:
        """Any name may be a token, and a row of unknown tokens is a row like any other."""
        return True

    def merge(self, other: Self) -> None:
        if type(other) is not type(self):
            raise SettingsError("one of the models takes texts, and the other rows")
        self.counters.merge(other.counters)

    def rename(self, new_names: Mapping[Hashable, Hashable]) -> None:
        self.counters.rename(new_names)

    def digest(self) -> str:
        return self.counters.digest()

    def state(self) -> Packet:
        return self.counters.state()


class TextModel(CountingAdapter):
    """Counts the features that the tokenizer finds in a text."""

    takes_rows = False

    def __init__(self, counters: CountingModel) -> None:
        super().__init__(counters)
        self.tokenizer = Tokenizer(counters.settings)

    def check(self, x: Content) -> None:
        self._scan(x)

    def predict_one(self, x: Content) -> list[float]:
        return self.counters.predict_one(self._scan(x))

    def logits(self, x: Content) -> list[float]:
        return self.counters.logits(self.tokenizer.scan_message(x))

    def learn_one(self, x: Content, label: Hashable, w: float = 1.0) -> float:
        return self.counters.learn_one(self._scan(x), label, ALL_ONES, w)

    def unlearn_one(self, x: Content, label: Hashable, receipt: float, w: float = 1.0) -> None:
        """Take back the `learn_one` that had this `w`, and returned `receipt`."""
        label = ClassNames(self.classes).find(label)
        message = self.tokenizer.scan_message(x)
        self.counters.unlearn_one(message, label, receipt, ALL_ONES, w)

    def familiarity(self, x: Content) -> float:
        """From 0 to 1, how much of a text is known, against what is usual."""
        if self.settings.variant != "adaptive":
            raise SettingsError(f"only adaptive measures familiarity, not {self.settings.variant}")
        return self.counters.familiarity(self.tokenizer.scan_message(x))

    def likelihoods(self, word: str) -> list[float]:
        """A word's smoothed probability in each of `classes`."""
        tokenizer = self.tokenizer
        if self.settings.mail:
            tokenizer = Tokenizer(replace(self.settings, mail=False))
        hashes = tokenizer.scan([word]).hashes
        if not len(hashes) or len(word.split()) > 1:
            raise InputError(f"{word!r} is not one word that this model counts")
        return self.counters.likelihoods(int(hashes[0]))  # A word comes before its other features.

    def run_batch(self, xs: Sequence[Content], labels: Sequence[Hashable], action: int) -> Floats:
        return self.counters.run_labels(self.tokenizer.scan(xs), labels, action)

    def explain(
        self, x: Content, decider: Decider | None = None, against: Hashable = None
    ) -> Explanation:
        """Explain the decider's label, or else the likeliest, against a class or the runner-up."""
        return explain(self.counters, self.tokenizer, x, decider, against)

    def _scan(self, x: Content) -> Tokens:
        message = self.tokenizer.scan_message(x)
        if type(x) is Document and x.signs:
            for refusal in self.counters.misfits(message, [False]).values():
                raise InputError(refusal)
        return message


class CountsModel(CountingAdapter):
    """Counts a row's names, each as many times as its value says.

    To `bernoulli`, a name is present if its value is above `true_threshold`.
    """

    SETTINGS = CLASS_SETTINGS | {"alpha", "max_tokens", "half_life"}
    takes_rows = True

    def __init__(self, counters: CountingModel, true_threshold: float = 0.0) -> None:
        if not rows.all_numbers([true_threshold]) or true_threshold < 0:
            raise SettingsError("setting true_threshold: expected a number, 0 or above")
        super().__init__(counters)
        self.true_threshold = true_threshold
        self._is_bernoulli = counters.settings.variant == "bernoulli"

    @classmethod
    def restored(cls, counters: CountingModel, state: Packet) -> Self:
        """The model around `counters`, which were restored from `state`."""
        with validating():
            require(counters.settings.variant != "adaptive")
            check_hashing(state.meta["key_hashing"])
            return cls(counters, state.meta.get("keywords", {}).get("true_threshold", 0.0))

    def check(self, x: Row) -> None:
        self._encode(x)

    def predict_one(self, x: Row) -> list[float]:
        hashes, counts = self._encode(x)
        return self.counters.predict_one(Tokens.of_one(hashes), counts)

    def learn_one(self, x: Row, label: Hashable, w: float = 1.0) -> float:
        hashes, counts = self._encode(x)
        return self.counters.learn_one(Tokens.of_one(hashes), label, counts, w)

    def unlearn_one(self, x: Row, label: Hashable, w: float = 1.0) -> None:
        """Take back a `learn_one`."""
        hashes, counts = self._encode(x)
        self.counters.unlearn_one(Tokens.of_one(hashes), label, 1.0, counts, w)

    def likelihoods(self, name: Hashable) -> list[float]:
        """A feature's smoothed probability in each of `classes`."""
        return self.counters.likelihoods(hash_key(name))

    def run_batch(self, xs: Sequence[Row], labels: Sequence[Hashable], action: int) -> Floats:
        # The empty row in front gives the first bound, and an empty batch its types.
        hashes, counts = zip(self._encode({}), *rows.encode_all(self._encode, xs), strict=True)
        bounds = np.array([*accumulate(map(len, hashes))], np.int64)
        tokens = Tokens(np.concatenate(hashes), bounds)
        return self.counters.run_labels(tokens, labels, action, np.concatenate(counts))

    def state(self) -> Packet:
        meta, arrays = super().state()
        keywords = {"true_threshold": float(self.true_threshold)} if self._is_bernoulli else {}
        of_rows = {"takes_dicts": True, "key_hashing": hashing_fingerprint(), "keywords": keywords}
        return Packet(meta | of_rows, arrays)

    def _encode(self, x: Row) -> tuple[Hashes, Floats]:
        x, counts = rows.counts(x)
        if self._is_bernoulli:
            least = self.true_threshold
            present = [hash_key(name) for name, count in x.items() if count > least]
            return np.array(present, np.uint64), ALL_ONES
        return np.fromiter(map(hash_key, x), np.uint64, len(counts)), np.array(counts, np.float64)
