"""Floods of near-copies, with their labels and without."""

from collections.abc import Iterator, Sequence
from itertools import product

from benchmarks.scenarios.ground import (
    MANNERS,
    VARIANTS,
    Ground,
    Point,
    as_template,
    copies,
)
from benchmarks.scenarios.reports import missed_templates, reports_needed

LOGIN_CODE = "Your code is #. It is good for ten minutes."
DELIVERY = "Hello @, parcel # from @ is on its way, and arrives today. Track it with the code @."
MOST_COMPLAINTS = 10


def templates(ground: Ground) -> Iterator[tuple[str, str, str]]:
    """The name, the text and the label of each flood."""
    yield "login codes", LOGIN_CODE, "ham"
    yield "deliveries", DELIVERY, "ham"
    for label in ("ham", "spam"):
        texts = sorted(ground.chance("flood", label).sample(ground.seen(label), 9), key=len)
        yield f"one {label}", as_template(texts[4]), label


def labelled(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Points by which the errors on other messages rise, after so many rightly labelled copies."""
    return _flooded(ground, doses, is_labelled=True)


def unlabelled(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """The same, when the copies have no label, under `--autolearn`."""
    return _flooded(ground, doses, is_labelled=False)


def missed_campaign(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """The most complaints that it takes to turn a template, of which so many were autolearned."""
    for label, dose in product(("spam", "ham"), doses):
        needed: dict[str, list[int]] = {variant: [] for variant in VARIANTS}
        for template, variant in product(missed_templates(ground, label, 2), VARIANTS):
            flood = [(text, None) for text in copies(template, dose, ground.chance(template))]
            taught = ground.trained(variant).take(flood)
            needed[variant].append(reports_needed(ground, taught, template, label, autolearn=True))
        if needed["adaptive"]:
            yield Point(f"a template of {label}", dose, *map(max, needed.values()), MOST_COMPLAINTS)


def _flooded(ground: Ground, doses: Sequence[int], *, is_labelled: bool) -> Iterator[Point]:
    before = {variant: ground.errors(ground.trained(variant)) for variant in VARIANTS}
    for name, template, label in templates(ground):
        texts = copies(template, max(doses), ground.chance(name))
        flood = [(text, label if is_labelled else None) for text in texts]
        for manner, dose in product(MANNERS, doses):
            ours, textbook = (
                ground.errors(ground.dosed(flood[:dose], manner, variant)) - before[variant]
                for variant in VARIANTS
            )
            yield Point(f"{name}, {manner}", dose, ours, textbook, 1.0)
