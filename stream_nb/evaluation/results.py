"""What an experiment found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from stream_nb.evaluation import cutoffs, metrics
from stream_nb.models.decision import Decider
from stream_nb.settings import Config, DecisionSettings

_AVERAGED = (
    "error_pct",
    "accuracy_pct",
    "top_3_pct",
    "log_loss",
    "macro_f1",
    "one_minus_auc_pct",
    "caught_pct",
    "false_alarms_pct",
    "unsure_pct",
    "complaints",
)


@dataclass(frozen=True)
class Setup:
    """What an experiment read, and how it taught its models."""

    title: str
    """The names of the inputs."""
    config: Config
    saved: str | None
    """The name of the trained model that all started from, if they did."""
    archive: int
    """How many messages were learned before the first that was scored."""
    is_held_out: bool
    """Whether no label was taught after the archive."""
    is_as_recorded: bool
    """Whether late labels were taught where the input has them."""
    is_sorted: bool
    """Whether the models were taught one class after another."""


@dataclass(frozen=True)
class Run:
    """One model's answers, for each seed."""

    name: str
    config: Config
    by_seed: list[metrics.Outcomes] = field(default_factory=list)
    complaints: list[int] = field(default_factory=list)
    """How many complaints its verdicts drew, for each seed."""

    @property
    def weighs_costs(self) -> bool:
        """Whether its verdict may be another class than the likeliest."""
        return Decider(self.config.decisions).weighs_costs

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
        setup: Setup,
        warnings: list[str],
    ) -> None:
        self.runs = runs
        self.names = names
        self.positive = positive
        self.setup = setup
        self.settings = setup.config.experiment
        self.warnings = warnings
        self.counts = np.bincount(runs[0].outcomes["truth"], minlength=len(names))

    @cached_property
    def summary(self) -> dict[str, Any]:
        models = list(map(self._means, self.runs))
        counts = zip(self.names, self.counts.tolist(), strict=True)
        return {
            "messages": int(self.counts.sum()),
            "archive": self.setup.archive,
            "class_counts": {name: count for name, count in counts if count},
            "positive": None if self.positive is None else self.names[self.positive],
            **models[0],
            "models": models,
            "experiment": self.settings.as_dict(),
            "warnings": self.warnings,
        }

    @property
    def shows_verdicts(self) -> bool:
        """Whether any model has decisions of its own, which the likeliest class does not show."""
        return any(run.config.decisions != DecisionSettings() for run in self.runs)

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def __repr__(self) -> str:
        def errors(model: dict[str, Any]) -> str:
            words = f"{model['model']}: {shown_mean(model, 'error_pct', 2)}% error"
            wrong = shown_mean(model["verdicts"], "error_pct", 2)
            return f"{words} and {wrong}% wrong verdicts" if self.shows_verdicts else words

        models = ", ".join(map(errors, self["models"]))
        return f"<Evaluation of {self['messages']:,} messages; {models}>"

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

    def obstacle(self, outcomes: metrics.Outcomes) -> str | None:
        """Why these outcomes are no ground for a threshold or a limit, if they are none."""
        if np.count_nonzero(self.counts) < 2:
            return "all the scored messages are of one class"
        if len(metrics.known_classes(outcomes)) < 2:
            return "the model knew fewer than two of these messages' classes"
        return "the messages are sorted by class" if self.setup.is_sorted else None

    def _means(self, run: Run) -> dict[str, Any]:
        """A model's figures: the main ones as means over the seeds, and the rest of the first."""
        by_seed = list(map(self._figures, run.by_seed, run.complaints))
        verdicts = _averaged([figures["verdicts"] for figures in by_seed])
        return {"model": run.name, **_averaged(by_seed), "verdicts": verdicts}

    def _figures(self, outcomes: metrics.Outcomes, complaints: int) -> dict[str, Any]:
        figures = metrics.summary(outcomes, self.names)
        figures["threshold"] = figures["unsure_below"] = None
        if self.settings.complaints is not None:
            figures["complaints"] = complaints
        advises = not self.obstacle(outcomes)
        rate = self.settings.false_positive_rate
        if self.positive is not None and (roc := metrics.roc_of(outcomes, self.positive)):
            figures["one_minus_auc_pct"] = 100 * (1 - roc.area())
            figures["caught_pct"] = 100 * roc.caught(rate)
            figures["verdicts"] |= metrics.verdict_rates(outcomes, self.positive)
            if advises and self.positive in metrics.known_classes(outcomes):
                figures["threshold"] = cutoffs.threshold(outcomes, self.positive, rate)
        if advises:
            figures["unsure_below"] = cutoffs.unsure_below(outcomes, self.settings.precision)
        figures["coverage"] = cutoffs.coverage_table(outcomes, figures["unsure_below"])
        return figures


def _averaged(by_seed: list[dict[str, Any]]) -> dict[str, Any]:
    """The first seed's figures, with the main ones replaced by their means over all seeds."""
    if len(by_seed) == 1:
        return by_seed[0]
    keys = [key for key in _AVERAGED if all(s.get(key) is not None for s in by_seed)]
    values = {key: [of_seed[key] for of_seed in by_seed] for key in keys}
    return {
        **by_seed[0],
        **{key: float(np.mean(values[key])) for key in keys},
        "std": {key: float(np.std(values[key], ddof=1)) for key in keys},
        "by_seed": values,
    }


def shown(figure: float | None, digits: int = 3) -> str:
    return "-" if figure is None else f"{figure:.{digits}f}"


def shown_mean(model: dict[str, Any], key: str, digits: int = 3) -> str:
    """One of a model's figures, with its standard deviation if there were several seeds."""
    mean = shown(model.get(key), digits)
    return f"{mean} ± {shown(model['std'][key], digits)}" if key in model.get("std", ()) else mean


def percent(share: float) -> str:
    return f"{100 * share:g}%"
