"""The report's pictures, as SVG to be placed in the page."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from stream_nb.evaluation import metrics
from stream_nb.evaluation.results import Evaluation
from stream_nb.jit.types import Indices

_POINTS = 500
_STYLE: dict[Any, object] = {
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "svg.hashsalt": "stream-nb",  # The same run gives the same page.
    "text.parse_math": False,  # A class may be called $x$.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "legend.fontsize": "small",
}
_PLAIN_NUMBERS = FuncFormatter(lambda number, _: f"{number:,.10g}")


def draw_all(
    evaluation: Evaluation, drifts: Sequence[int], classes: Sequence[int], *, with_verdicts: bool
) -> dict[str, str]:
    """Each chart by its name. The confusion matrices show only `classes`."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        charts = {
            "learning": _learning(evaluation),
            "rolling": _rolling(evaluation, drifts),
            "roc": _roc(evaluation),
            "calibration": _calibration(evaluation),
            "confusion": _confusion(evaluation, classes, "likeliest"),
        }
        if with_verdicts:
            charts["verdict-confusion"] = _confusion(evaluation, classes, "verdict")
        return {name: _svg(axes) for name, axes in charts.items()}


def _axes(x: str, y: str, size: tuple[float, float] = (5.6, 3.6)) -> Axes:
    return Figure(size, layout="constrained").add_subplot(xlabel=x, ylabel=y)


def _svg(axes: Axes) -> str:
    if axes.get_legend_handles_labels()[0]:
        axes.legend()
    figure = axes.get_figure(root=True)
    assert figure
    out = io.StringIO()
    figure.savefig(out, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return out.getvalue()[out.getvalue().index("<svg") :]


def _plot_errors(axes: Axes, evaluation: Evaluation, at: Indices, window: int | None) -> None:
    """Draw each model's mean over the seeds, in a band of one standard deviation."""
    for run in evaluation.runs:
        curves = np.array([metrics.error_curve(outcomes, at, window) for outcomes in run.by_seed])
        mean = curves.mean(axis=0)
        (line,) = axes.plot(at, mean, label=run.name)
        if len(curves) > 1:
            spread = curves.std(axis=0, ddof=1)
            axes.fill_between(at, mean - spread, mean + spread, color=line.get_color(), alpha=0.15)


def _learning(evaluation: Evaluation) -> Axes:
    axes = _axes("Messages", "Error so far, %")
    total = evaluation["messages"]
    at = np.unique(np.geomspace(min(10, total / 10 + 1), total, _POINTS).astype(np.int64))
    _plot_errors(axes, evaluation, at, None)
    axes.set(xscale="log", ylim=(0, None))
    axes.xaxis.set(major_formatter=_PLAIN_NUMBERS, minor_formatter="")
    return axes


def _rolling(evaluation: Evaluation, drifts: Sequence[int]) -> Axes:
    total = evaluation["messages"]
    window = metrics.recent_window(total)
    axes = _axes("Messages", f"Error in the last {window:,}, %")
    at = np.linspace(window, total, _POINTS).astype(np.int64)
    _plot_errors(axes, evaluation, at, window)
    for index, drift in enumerate(drifts):
        axes.axvline(drift, color="0.3", linestyle=":", label=None if index else "drift")
    axes.set_ylim(0, None)
    axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
    return axes


def _roc(evaluation: Evaluation) -> Axes:
    axes = _axes("False positives, %", "Caught, %")
    for run in evaluation.runs:
        positive = evaluation.positive
        if positive is not None and (roc := metrics.roc_of(run.outcomes, positive)):
            axes.plot(100 * roc.false, 100 * roc.true, label=run.name)
    axes.axvline(100 * evaluation.settings.false_positive_rate, color="0.3", linestyle=":")
    axes.set_xscale("symlog", linthresh=0.1)  # A filter lives at the far left.
    axes.set(xlim=(0, 100), ylim=(0, 101))
    axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
    return axes


def _calibration(evaluation: Evaluation) -> Axes:
    axes = _axes("Probability of the answer", "Share of right answers")
    for run in evaluation.runs:
        axes.plot(*metrics.calibration(run.outcomes), marker="o", label=run.name)
    axes.plot([0, 1], [0, 1], color="0.3", linestyle=":")
    return axes


def _confusion(evaluation: Evaluation, classes: Sequence[int], answer: str) -> Axes:
    outcomes = evaluation.runs[0].outcomes
    matrix = metrics.confusion(outcomes["truth"], outcomes[answer], len(evaluation.names))
    counts = matrix[np.ix_(classes, classes)]
    shares = counts / evaluation.counts[classes].clip(1)[:, None]
    names = [_short(evaluation.names[number]) for number in classes]
    axes = _axes(
        answer.capitalize(), "True class", (4.6 + 0.32 * len(names), 2.8 + 0.3 * len(names))
    )
    ticks = np.arange(len(names))
    axes.grid(False)
    axes.pcolormesh(ticks, ticks, shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        color = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], color=color, ha="center", va="center", size=9)
    axes.set_xticks(ticks, names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(ticks, names)
    axes.invert_yaxis()
    return axes


def _short(name: str) -> str:
    return name if len(name) <= 26 else name[:25] + "…"
