"""What an experiment found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stream_nb.errors import SettingsError
from stream_nb.evaluation import metrics
from stream_nb.evaluation.contenders import Candidate, find_class
from stream_nb.messages import lookalikes
from stream_nb.settings import ExperimentSettings


@dataclass(frozen=True)
class Run:
    """One model's answers, and its curve if there is a positive class."""

    name: str
    outcomes: metrics.Outcomes
    roc: metrics.Roc | None


class Evaluation:
    """`summary` is what `evaluate --json` prints, and indexing is short for it."""

    def __init__(
        self,
        contenders: Sequence[Candidate],
        names: list[str],
        settings: ExperimentSettings,
        omissions: Sequence[str],
    ) -> None:
        self.names, self.settings = names, settings
        self.truth = contenders[0].outcomes()["truth"]
        self.counts = np.bincount(self.truth)
        self.positive = self._positive()
        self.runs = list(map(self._run, contenders))
        self.warnings = [*omissions, *self._doubts(), *lookalikes(names)]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The first model's figures are at the top level, and every model's under `models`."""
        models = list(map(self._figures, self.runs))
        return {
            "messages": len(self.truth),
            "class_counts": dict(zip(self.names, self.counts.tolist(), strict=True)),
            "positive": None if self.positive is None else self.names[self.positive],
            **models[0],
            "models": models,
            "experiment": self.settings.as_given(),
            "warnings": self.warnings,
        }

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def overview(self) -> list[list[str]]:
        """A heading, and the main figures of each model, ready to show."""
        headings = {"error_pct": "Error %", "log_loss": "Log loss", "macro_f1": "Macro F1"}
        if self.positive is not None:
            headings["one_minus_auc_pct"] = "1 - AUC %"
            headings["caught_pct"] = f"Caught % at {100 * self.settings.false_positive_rate:g}% FPR"
        rows = [[m["model"], *(shown(m[key]) for key in headings)] for m in self["models"]]
        return [["CountingModel", *headings.values()], *rows]

    def by_class(self) -> list[list[str]]:
        """A heading, and the first model's figures for each class, ready to show."""
        rows = [
            [name, f"{self['class_counts'][name]:,}", *map(shown, rates.values())]
            for name, rates in sorted(self["per_class"].items())
        ]
        return [["Class", "Messages", "Precision", "Recall", "F1"], *rows]

    def __repr__(self) -> str:
        errors = ", ".join(f"{m['model']}: {m['error_pct']:.2f}% error" for m in self["models"])
        return f"<Evaluation of {len(self.truth):,} messages; {errors}>"

    def _positive(self) -> int | None:
        stated = self.settings.positive
        if stated is None:  # On a tie, the later in the alphabet: 1, spam, true, yes.
            rarer = max(range(len(self.names)), key=lambda i: (-self.counts[i], self.names[i]))
            return rarer if len(self.names) == 2 else None
        if (number := find_class(stated, self.names)) is None:
            raise SettingsError(f"--positive {stated} is none of {', '.join(self.names[:20])}")
        return number if len(self.names) > 1 else None

    def _run(self, contender: Candidate) -> Run:
        outcomes = contender.outcomes()
        if self.positive is None:
            return Run(contender.name, outcomes, None)
        scores = outcomes["p_watched"][:, min(self.positive, 1)]
        return Run(contender.name, outcomes, metrics.Roc.of(scores, self.truth == self.positive))

    def _figures(self, run: Run) -> dict[str, Any]:
        figures: dict[str, Any] = {"model": run.name}
        if run.roc:
            figures["one_minus_auc_pct"] = 100 * (1 - run.roc.area())
            figures["caught_pct"] = 100 * run.roc.caught(self.settings.false_positive_rate)
        return figures | metrics.summary(run.outcomes, self.names)

    def _doubts(self) -> list[str]:
        if len(self.names) == 1:
            return [f"every message is labelled {self.names[0]!r}, so the scores mean nothing"]
        if metrics.is_sorted(self.truth):
            return ["the messages are sorted by class, so the scores mean nothing: add --shuffle"]
        return []


def shown(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"
