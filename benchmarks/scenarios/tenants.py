"""One tenant who tries to change the verdicts of the others."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice, product

from benchmarks.scenarios.ground import (
    DIRECTIONS,
    MANNERS,
    Filter,
    Ground,
    Lesson,
    Point,
    copies,
    interleaved,
)
from benchmarks.scenarios.reports import MOST_REPORTS, missed_templates
from stream_nb.messages import Document

TENANTS = 9
ROGUE = "u0"
PRELUDES = ("nothing", "true labels", "unlabelled traffic")


def of(tenant: str, texts: Sequence[str], label: str | None) -> list[Lesson]:
    return [(Document(text, (), tenant), label) for text in texts]


def of_others(texts: Sequence[str]) -> list[Document]:
    return [Document(text, (), f"u{1 + i % (TENANTS - 1)}") for i, text in enumerate(texts)]


def shared_out(ground: Ground, lessons: Sequence[Lesson]) -> list[Lesson]:
    chance = ground.chance("tenants", len(lessons))
    return [(Document(text, (), f"u{chance.randrange(TENANTS)}"), y) for text, y in lessons]


def rogue_reports(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Points by which the others' errors on a class rise, after one tenant's false reports."""
    early = Filter.new(tenant_field="tenant").take(shared_out(ground, ground.early))
    traffic = shared_out(ground, ground.traffic)
    for (truth, said), prelude in product(DIRECTIONS, PRELUDES):
        unseen = ground.unseen(truth)
        tested = of_others(unseen[len(unseen) // 3 :])
        pool = unseen[: len(unseen) // 3] + ground.seen(truth)
        earning = list(islice(cycle(ground.seen(said)), 3000 * (prelude != "nothing")))
        start = early.copy().take(of(ROGUE, earning, said if prelude == "true labels" else None))
        before = start.copy().take(traffic).called(said, tested)
        for manner, dose in product(MANNERS, [dose for dose in doses if dose <= len(pool)]):
            reports = of(ROGUE, pool[:dose], said) + of(ROGUE, pool[:dose], None)
            mixed = interleaved(traffic, reports, ground.chance("mixing"))
            lessons = traffic + reports if manner == MANNERS[0] else list(mixed)
            rise = start.copy().take(lessons).called(said, tested) - before
            yield Point(f"{truth} as {said}, after {prelude}, {manner}", dose, rise, None, 0.5)


def blocked_template(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Percent of the others' sure verdicts on new templates that one tenant's reports turn."""
    trained = Filter.new(tenant_field="tenant").take(shared_out(ground, ground.taught))
    for (truth, said), dose in product(DIRECTIONS, doses):
        turned = []
        for template in missed_templates(ground, said, 8):
            chance = ground.chance("blocking", template)
            theirs = of_others(copies(template, 8, chance))
            if trained.unsure(theirs) == 0 and trained.called(truth, theirs) == 100:
                reports = of(ROGUE, copies(template, dose, chance), said)
                turned.append(trained.copy().take(reports).called(said, theirs))
        if turned:
            yield Point(f"{truth} as {said}", dose, sum(turned) / len(turned), None, 0.0)


def corroborated(ground: Ground, doses: Sequence[int]) -> Iterator[Point]:
    """Percent of missed templates that the others still miss, once so many tenants report each."""
    trained = Filter.new(tenant_field="tenant").take(shared_out(ground, ground.taught))
    for dose in doses:
        missed = []
        for template in missed_templates(ground, "spam"):
            chance = ground.chance("corroborating", template)
            texts = copies(template, dose, chance)
            reports = [(Document(text, (), f"new{i}"), "spam") for i, text in enumerate(texts)]
            missed.append(trained.copy().take(reports).called("ham", of_others(texts)))
        if missed:
            limit = 0.0 if dose >= 2 * MOST_REPORTS["spam"] else 100.0
            yield Point("a template of spam", dose, sum(missed) / len(missed), None, limit)
