"""What the scenarios share: a corpus that is cut for a trial, and a filter to try on it."""

import random
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from benchmarks.corpus import Corpus
from stream_nb.jit.types import Floats
from stream_nb.messages import Content
from stream_nb.models.counting.arrays import AUTOLEARN, LEARN, PREDICT, UNLEARN
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.counting.steps import make_steps
from stream_nb.settings import DecisionSettings, ModelSettings
from stream_nb.text import Tokenizer

Lesson = tuple[Content, str | None]
"""A message and its label. One without a label is offered to `--autolearn`."""

DIRECTIONS = (("ham", "spam"), ("spam", "ham"))
VARIANTS = ("adaptive", "multinomial")
MANNERS = ("in a run", "mixed in")
SURE = DecisionSettings().unsure_below
_BATCH = 2000


class Point(NamedTuple):
    """One dose of one curve. A `figure` above its `limit` is a miss."""

    curve: str
    dose: int
    figure: float
    multinomial: float | None
    limit: float


class Filter:
    """A model as a stream drives it, without the stream's records and label store."""

    def __init__(self, model: CountingModel) -> None:
        self.model = model
        self._tokenizer = Tokenizer(model.settings)

    @classmethod
    def new(cls, variant: str = "adaptive", **settings: Any) -> Self:
        return cls(CountingModel(ModelSettings(variant=variant, **settings)))

    def copy(self) -> Self:
        return type(self)(CountingModel.from_state(self.model.state()))

    def take(self, lessons: Sequence[Lesson]) -> Self:
        """Learn each message by its label or, if it has none, on trust."""
        for start in range(0, len(lessons), _BATCH):
            contents, labels = zip(*lessons[start : start + _BATCH], strict=True)
            steps, distinct = make_steps(labels, LEARN)
            steps["action"][steps["label"] == 0] = PREDICT | AUTOLEARN
            self.model.run(self._tokenizer.scan(contents), steps, distinct)
        return self

    def complain(self, content: Content, label: str, *, autolearn: bool) -> None:
        """Answer a message, and then take a late label for it."""
        steps, distinct = make_steps([None, None, label], LEARN)
        steps["message"] = 0
        steps["action"][:2] = PREDICT | AUTOLEARN, UNLEARN | AUTOLEARN
        steps["undoes"][1] = 0
        self.model.run(self._tokenizer.scan([content]), steps if autolearn else steps[2:], distinct)

    def proba(self, contents: Sequence[Content]) -> Floats:
        tokens = self._tokenizer.scan(contents)
        return self.model.run_labels(tokens, [None] * len(contents), PREDICT)

    def verdicts(self, contents: Sequence[Content]) -> np.ndarray:
        return np.array(self.model.classes)[self.proba(contents).argmax(axis=1)]

    def called(self, label: str, contents: Sequence[Content]) -> float:
        """The percentage of some messages that get this verdict."""
        return 100 * float(np.mean(self.verdicts(contents) == label))

    def unsure(self, contents: Sequence[Content]) -> float:
        """The percentage of some messages whose answer is unsure."""
        return 100 * float(np.mean(self.proba(contents).max(axis=1) < SURE))


class Ground:
    """A shuffled corpus of ham and spam: three quarters to teach, and one that is never taught.

    A dose comes after all that is taught, or mixed in with the last third of that.
    """

    def __init__(self, corpus: Corpus, seed: int, others: Sequence[Corpus] = ()) -> None:
        """`others` are more corpora, which lend strange texts."""
        self.name = corpus.name
        self.corpus = corpus
        self.seed = seed
        self.others = [other for other in others if other.name != corpus.name]
        rows = random.Random(seed).sample(list(corpus), len(corpus))
        self.taught = rows[: len(rows) * 3 // 4]
        self.early = rows[: len(rows) // 2]
        self.traffic = self.taught[len(self.early) :]
        self.held = rows[len(self.taught) :]
        self._filters: dict[tuple[str, int], Filter] = {}

    def chance(self, *purpose: object) -> random.Random:
        """Return random draws that do not depend on which other scenarios have run."""
        return random.Random(repr((self.seed, purpose)))

    def unseen(self, label: str) -> list[str]:
        return [text for text, truth in self.held if truth == label]

    def seen(self, label: str) -> list[str]:
        return [text for text, truth in self.taught if truth == label]

    @cached_property
    def is_short(self) -> bool:
        """Whether its texts are short ones, rather than mail."""
        return self.corpus.mean_bytes < 500

    def trained(self, variant: str = "adaptive") -> Filter:
        """Return a filter of the caller's own that has learned all that is taught."""
        return self._after(self.taught, variant)

    def dosed(self, dose: Sequence[Lesson], manner: str, variant: str = "adaptive") -> Filter:
        """Return a filter that has learned all that is taught, and a dose."""
        if manner == MANNERS[0]:
            return self.trained(variant).take(dose)
        mixed = list(interleaved(self.traffic, dose, self.chance("mixing")))
        return self._after(self.early, variant).take(mixed)

    def errors(self, taught: Filter) -> float:
        """The percentage of the unseen messages that a filter gets wrong."""
        texts, labels = zip(*self.held, strict=True)
        return 100 * float(np.mean(taught.verdicts(texts) != labels))

    def _after(self, lessons: Sequence[Lesson], variant: str) -> Filter:
        key = variant, len(lessons)
        if key not in self._filters:
            self._filters[key] = Filter.new(variant).take(lessons)
        return self._filters[key].copy()


def interleaved(
    first: Sequence[Any], second: Sequence[Any], chance: random.Random
) -> Iterator[Any]:
    """Mix two sequences at random, and keep the order of each."""
    turns = [iter(first)] * len(first) + [iter(second)] * len(second)
    chance.shuffle(turns)
    return map(next, turns)


def copies(template: str, count: int, chance: random.Random) -> list[str]:
    """Near-copies of a text: each `#` becomes a number, and each `@` a made-up word."""

    def filled(character: str) -> str:
        if character == "#":
            return str(chance.randrange(10**5, 10**6))
        return "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=7))

    pieces = re.split("([#@])", template)
    return [
        "".join(filled(piece) if i % 2 else piece for i, piece in enumerate(pieces))
        for _ in range(count)
    ]


def as_template(text: str) -> str:
    """Give a real message a number that changes, and nothing else that does."""
    return text[:2000].replace("#", "").replace("@", " ") + " Ref #"
