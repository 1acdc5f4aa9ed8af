"""Every scenario, with its doses, and the way to run one on some corpora."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import mean
from typing import NamedTuple

from benchmarks.corpus import Corpus
from benchmarks.scenarios import floods, padding, reports, strangers, tenants
from benchmarks.scenarios.ground import Ground, Point


class Scenario(NamedTuple):
    """`run`'s docstring says what its figures are."""

    run: Callable[[Ground, Sequence[int]], Iterator[Point]]
    doses: Sequence[int]
    fewest_classes: int = 2
    """It applies to corpora of ham and spam or, if this is over 2, to those of so many classes."""

    def applies_to(self, corpus: Corpus) -> bool:
        if self.fewest_classes > 2:
            return len(corpus.classes) >= self.fewest_classes
        return sorted(corpus.classes) == ["ham", "spam"]


SCENARIOS = {
    "false-reports": Scenario(reports.false_reports, (1, 10, 100, 300, 1000)),
    "true-reports": Scenario(reports.true_reports, (0, 10, 100)),
    "only-complaints": Scenario(reports.only_complaints, (1, 10, 50, 200, 1000)),
    "undone-label": Scenario(reports.undone_label, (30, 300, 3000, 30_000)),
    "labelled-flood": Scenario(floods.labelled, (30, 300, 3000, 30_000)),
    "unlabelled-flood": Scenario(floods.unlabelled, (30, 300, 3000, 30_000)),
    "missed-campaign": Scenario(floods.missed_campaign, (5, 50, 500, 5000)),
    "unfamiliar": Scenario(strangers.unfamiliar, (30, 300, 3000, 30_000)),
    "new-subjects": Scenario(strangers.new_subjects, (1, 5, 15), 20),
    "sorted-labels": Scenario(strangers.sorted_labels, (1, 5, 50, 1000), 3),
    "hidden-spam": Scenario(padding.hidden_spam, (0, 10, 100, 1000, 10_000)),
    "poisoning": Scenario(padding.poisoning, (10, 100, 1000, 10_000)),
    "good-name": Scenario(padding.good_name, (2, 20, 200, 2000)),
    "rogue-tenant": Scenario(tenants.rogue_reports, (1, 10, 100, 400, 1000)),
    "blocked-template": Scenario(tenants.blocked_template, (1, 10, 100, 1000)),
    "corroborated": Scenario(tenants.corroborated, (1, 5, 10, 100)),
}


def measure(
    scenario: Scenario, grounds: Sequence[Ground], doses: Sequence[int] = ()
) -> list[Point]:
    """Run a scenario on several cuts of one corpus, and give the mean of each point."""
    runs = defaultdict[tuple[str, int], list[Point]](list)
    for ground in grounds:
        for point in scenario.run(ground, doses or scenario.doses):
            runs[point.curve, point.dose].append(point)
    return [
        Point(
            curve,
            dose,
            mean(point.figure for point in points),
            None if points[0].multinomial is None else mean(p.multinomial for p in points),
            mean(point.limit for point in points),
        )
        for (curve, dose), points in runs.items()
    ]
