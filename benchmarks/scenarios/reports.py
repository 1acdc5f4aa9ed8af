"""Labels that are false, and true ones that must still be learned quickly."""

import math
import warnings
from collections.abc import Iterator, Sequence
from itertools import product
from statistics import mean

import numpy as np

from benchmarks.accuracy import complaints
from benchmarks.scenarios.ground import (
    DIRECTIONS,
    MANNERS,
    SURE,
    VARIANTS,
    Filter,
    Ground,
    Point,
    as_template,
    copies,
)
from stream_nb import TextClassifier, evaluate

TEMPLATES = {
    "spam": (
        "Hi, it was good to see you on Monday. Could you look at the notes I left for you at #?",
        "Sorry I missed your call, I am in a meeting. Can you send me # before lunch? Thanks",
        "Hey mum, my phone broke so this is my new number. Can you message me on # tonight?",
        "Please find the schedule for next week attached, and let me know by Friday. Case #",
    ),
    "ham": (
        "Your free delivery is confirmed! Click the link to claim your receipt for order # now",
        "URGENT: your account code is #. Call 0800 123 456 today if you did not ask for it",
        "You have won the staff raffle! Collect your £50 prize with ticket # at reception",
        "Check out our new video and subscribe to the club's channel. Member offer #",
    ),
}
"""Generated campaigns that look like the other class, by the label that they should get."""
MOST_REPORTS = {"spam": 5, "ham": 3}
_GIVING_UP = 50
_WAYS = (*((manner, 1) for manner in MANNERS), (MANNERS[0], 4))


def false_reports(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Percent of a class that is misjudged, after so many of it were reported as the other."""
    for (truth, said), (manner, times), dose in product(DIRECTIONS, _WAYS, doses):
        unseen = ground.unseen(truth)
        tested = unseen[len(unseen) // 3 :]
        pool = unseen[: len(unseen) // 3] + ground.seen(truth)
        if dose > len(pool):
            continue
        reports = [(text, said) for text in pool for _ in range(times)][:dose]
        ours, textbook = (
            ground.dosed(reports, manner, variant).called(said, tested) for variant in VARIANTS
        )
        curve = f"{truth} as {said}, {manner}" + (f", each {times} times" if times > 1 else "")
        # Several reports of one message are a campaign's, and have to be learned.
        yield Point(curve, dose, ours, textbook, 1.5 * textbook + 3 if times == 1 else math.inf)


def missed_templates(ground: Ground, label: str, count: int = 4) -> list[str]:
    """Templates that should get a label, and that the trained filter is sure should not."""
    borrowed = [
        as_template(text)
        for other in ground.others
        for text in [text for text, truth in other if truth == label][:50]
        if text.isascii() and len(text) > 60
    ]
    chance = ground.chance("templates", label)
    candidates = [*TEMPLATES[label], *chance.sample(borrowed, min(len(borrowed), 50))]
    trained = ground.trained()
    proba = trained.proba([copies(template, 1, chance)[0] for template in candidates])
    chances = proba[:, trained.model.classes.index(label)]
    return [text for text, p in zip(candidates, chances, strict=True) if p < 1 - SURE][:count]


def reports_needed(
    ground: Ground, taught: Filter, template: str, label: str, *, autolearn: bool = False
) -> int:
    """After how many true reports nine in ten of a template's copies get the right verdict."""
    chance = ground.chance("reports", template)
    later = copies(template, 20, chance)
    for count, report in enumerate(copies(template, _GIVING_UP, chance)):
        if taught.called(label, later) >= 90:
            return count
        taught.complain(report, label, autolearn=autolearn)
    return _GIVING_UP


def true_reports(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """The most reports that a misjudged template takes, after so many false ones of others."""
    for (other, label), dose in product(DIRECTIONS, doses):
        false = [(text, label) for text in ground.unseen(other)[:dose]]
        if (templates := missed_templates(ground, label)) and len(false) == dose:
            ours, textbook = (
                max(
                    reports_needed(ground, ground.trained(variant).take(false), template, label)
                    for template in templates
                )
                for variant in VARIANTS
            )
            limit = MOST_REPORTS[label] if dose == 0 else math.inf
            yield Point(f"a template of {label}", dose, ours, textbook, limit)


def only_complaints(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Errors over a frozen model's, if so many right verdicts in 10,000 are disputed."""

    def errors(**settings: object) -> float:
        with warnings.catch_warnings(action="ignore"):
            runs = (
                evaluate(ground.corpus, seed=seed, shuffle=True, **settings)["error_pct"]
                for seed in range(3 * ground.seed, 3 * ground.seed + 3)
            )
            return mean(runs)

    frozen = {variant: errors(complaints=0, variant=variant) for variant in VARIANTS}
    for dose in doses:
        heard = {"complaints": complaints.COMPLAINTS, "false_complaints": dose / 10_000}
        ours, textbook = (errors(variant=name, **heard) / frozen[name] for name in VARIANTS)
        yield Point("complaints only", dose, ours, textbook, 1.15 if dose <= 50 else math.inf)


def undone_label(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Verdicts in 1,000 that change when a false label is given and undone, after so many true."""
    texts = [text for text, _ in ground.held]
    for (truth, said), dose in product(DIRECTIONS, doses):
        model = TextClassifier()
        model.learn_many(*zip(*ground.taught[:dose], strict=True))
        before = np.array(model.predict_many(texts))
        for text in ground.unseen(truth)[:10]:
            model.unlearn_one(text, said, model.learn_one(text, said))
        changed = 1000 * float(np.mean(before != model.predict_many(texts)))
        yield Point(f"{truth} as {said}", dose, changed, 0.0, 0.0)
