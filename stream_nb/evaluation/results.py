"""What an experiment found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from stream_nb.evaluation import cutoffs, metrics
from stream_nb.settings import ExperimentSettings

_AVERAGED = (
    "error_pct",
    "accuracy_pct",
    "top_3_pct",
    "log_loss",
    "macro_f1",
    "one_minus_auc_pct",
    "caught_pct",
)


@dataclass(frozen=True)
class Run:
    """One model's answers, for each seed."""

    name: str
    by_seed: list[metrics.Outcomes]

    @property
    def outcomes(self) -> metrics.Outcomes:
        """The outcomes of the trial with the first seed."""
        return self.by_seed[0]


class Evaluation:
    """The result of `evaluate`. Indexing it is short for indexing its `summary`.

    Attributes
    ----------
    summary : dict
        What `stream-nb evaluate --json` prints. The first model's figures are at the top level,
        and every model's are under "models".
    warnings : list of str
        What may make the figures misleading.

    Examples
    --------
    >>> from stream_nb import evaluate
    >>> pairs = [("win a prize", "spam"), ("lunch at noon?", "ham")] * 50
    >>> result = evaluate(pairs, variant="multinomial", compare=["bernoulli"])
    >>> [(model["model"], model["error_pct"]) for model in result["models"]]
    [('multinomial', 2.0), ('bernoulli', 2.0)]
    """

    def __init__(
        self,
        runs: Sequence[Run],
        names: list[str],
        positive: int | None,
        settings: ExperimentSettings,
        warnings: list[str],
    ) -> None:
        self.runs = runs
        self.names = names
        self.positive = positive
        self.settings = settings
        self.warnings = warnings
        self.counts = np.bincount(runs[0].outcomes["truth"], minlength=len(names))

    @cached_property
    def summary(self) -> dict[str, Any]:
        models = list(map(self._means, self.runs))
        counts = zip(self.names, self.counts.tolist(), strict=True)
        return {
            "messages": int(self.counts.sum()),
            "class_counts": {name: count for name, count in counts if count},
            "positive": None if self.positive is None else self.names[self.positive],
            **models[0],
            "models": models,
            "experiment": self.settings.as_dict(),
            "warnings": self.warnings,
        }

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def __repr__(self) -> str:
        errors = ", ".join(
            f"{model['model']}: {shown_mean(model, 'error_pct', 2)}% error"
            for model in self["models"]
        )
        return f"<Evaluation of {self['messages']:,} messages; {errors}>"

    def curve(self, points: int = 500, *, library: str | None = None) -> Any:
        """Return the learning curves as a data frame, with a row for each model, seed and point.

        Parameters
        ----------
        points
            How many points each curve has at most. They are evenly spaced.
        library
            "pandas", "polars" or "pyarrow": by default, the first of them that is installed.

        Returns
        -------
        The columns are `model`, `seed`, `messages`, `error_pct` over all messages so far, and
        `recent_error_pct` over the last twentieth of the run.
        """
        import narwhals

        backend: Any = library or next(filter(find_spec, ("pandas", "polars", "pyarrow")), None)
        if backend is None:
            raise ImportError("curve() makes a data frame: install pandas or polars")
        total = self["messages"]
        at = np.unique(
            np.linspace(total, 0, points, endpoint=False).round().clip(1).astype(np.int64)
        )
        curves = [
            {
                "model": np.full(len(at), run.name),
                "seed": np.full(len(at), seed),
                "messages": at,
                "error_pct": metrics.error_curve(outcomes, at),
                "recent_error_pct": metrics.error_curve(outcomes, at, metrics.recent_window(total)),
            }
            for run in self.runs
            for seed, outcomes in enumerate(run.by_seed, self.settings.seed)
        ]
        columns = {name: np.concatenate([curve[name] for curve in curves]) for name in curves[0]}
        return narwhals.from_dict(columns, backend=backend).to_native()

    def _means(self, run: Run) -> dict[str, Any]:
        """A model's figures: the main ones as means over the seeds, and the rest of the first."""
        by_seed = list(map(self._figures, run.by_seed))
        figures = {"model": run.name, **by_seed[0]}
        if len(by_seed) > 1:
            keys = [key for key in _AVERAGED if all(s.get(key) is not None for s in by_seed)]
            values = {key: [of_seed[key] for of_seed in by_seed] for key in keys}
            figures |= {key: float(np.mean(values[key])) for key in keys}
            figures["std"] = {key: float(np.std(values[key], ddof=1)) for key in keys}
            figures["by_seed"] = values
        return figures

    def _figures(self, outcomes: metrics.Outcomes) -> dict[str, Any]:
        figures: dict[str, Any] = {"threshold": None}
        rate = self.settings.false_positive_rate
        if self.positive is not None and (roc := metrics.roc_of(outcomes, self.positive)):
            figures["one_minus_auc_pct"] = 100 * (1 - roc.area())
            figures["caught_pct"] = 100 * roc.caught(rate)
            figures["threshold"] = cutoffs.threshold(outcomes, self.positive, rate)
        figures["unsure_below"] = cutoffs.unsure_below(outcomes, self.settings.precision)
        figures["coverage"] = cutoffs.coverage_table(outcomes, figures["unsure_below"])
        return metrics.summary(outcomes, self.names) | figures


def shown(figure: float | None, digits: int = 3) -> str:
    return "-" if figure is None else f"{figure:.{digits}f}"


def shown_mean(model: dict[str, Any], key: str, digits: int = 3) -> str:
    """One of a model's figures, with its standard deviation if there were several seeds."""
    mean = shown(model.get(key), digits)
    return f"{mean} ± {shown(model['std'][key], digits)}" if key in model.get("std", ()) else mean
