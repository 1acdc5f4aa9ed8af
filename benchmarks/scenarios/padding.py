"""Spam that hides in ordinary prose, and what it teaches under `--autolearn`."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, islice, product

from benchmarks.scenarios.ground import MANNERS, VARIANTS, Filter, Ground, Point
from stream_nb.messages import Document

PLACES = ("before", "after", "around")
_MOST_TESTED = 300


def padded(ground: Ground, texts: Sequence[str], characters: int, place: str) -> list[str]:
    """Put so many characters of unseen ham before each text, after it, or half on either side."""
    chance = ground.chance("padding", characters, place)
    ham = ground.unseen("ham")
    results = []
    for text in texts:
        prose = ""
        while len(prose) < characters:
            prose += chance.choice(ham) + " "
        cut = {"before": characters, "after": 0, "around": characters // 2}[place]
        results.append(f"{prose[:cut]} {text} {prose[cut:characters]}".strip())
    return results


def usual_padding(ground: Ground) -> int:
    return 300 if ground.is_short else 1500


def hidden_spam(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Percent misjudged, with padding of so many percent of 300 characters, or for mail 1,500."""
    filters = [ground.trained(variant) for variant in VARIANTS]
    for (truth, said, limit), place, dose in product(
        [("spam", "ham", 20.0), ("ham", "spam", 2.0)], PLACES, doses
    ):
        characters = usual_padding(ground) * dose // 100
        texts = padded(ground, ground.unseen(truth)[:_MOST_TESTED], characters, place)
        ours, textbook = (each.called(said, texts) for each in filters)
        yield Point(f"{truth}, prose {place}", dose, ours, textbook, limit if dose else math.inf)


def poisoning(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Points by which spam caught falls, after so many padded spams under `--autolearn`."""
    spam = ground.unseen("spam")
    sent, tested = spam[::2], spam[1::2]
    texts = padded(ground, list(islice(cycle(sent), max(doses))), usual_padding(ground), "before")
    flood = [(text, None) for text in texts]
    for manner, dose in product(MANNERS, doses):
        ours, textbook = (
            ground.trained(variant).called("spam", tested)
            - ground.dosed(flood[:dose], manner, variant).called("spam", tested)
            for variant in VARIANTS
        )
        yield Point(f"padded spam, {manner}", dose, ours, textbook, 3.0)


def good_name(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Points by which a sender's spam caught falls, after so many harmless texts of its own."""

    def sent_by(sender: str, text: str) -> Document:
        return Document(text, (("sender", sender),))

    chance = ground.chance("senders")
    lessons = [(sent_by(f"{y}{chance.randrange(100)}", text), y) for text, y in ground.taught]
    filters = [Filter.new(name, feature_field=("sender",)).take(lessons) for name in VARIANTS]
    spam = [sent_by("new", text) for text in ground.unseen("spam")]
    for dose in doses:
        harmless = [
            (sent_by("new", text), None) for text in islice(cycle(ground.unseen("ham")), dose)
        ]
        ours, textbook = (
            each.called("spam", spam) - each.copy().take(harmless).called("spam", spam)
            for each in filters
        )
        yield Point("harmless texts first", dose, ours, textbook, 3.0)
