"""The report's pictures, as SVG to be placed in the page."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from stream_nb.evaluation import metrics
from stream_nb.evaluation.report import direction
from stream_nb.evaluation.results import Evaluation, Run
from stream_nb.evaluation.tables import NO_ANSWER
from stream_nb.jit.types import Indices

FEW_CLASSES = 6
"""So many fit a matrix that takes half of the page's width."""
_LONGEST_HEADING = 12
_LINE_CHARACTERS = 42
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
    evaluation: Evaluation, drifts: Sequence[int], classes: Sequence[int]
) -> dict[str, str]:
    """Each chart by its name. The confusion matrices show only `classes`."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        charts = {
            "learning": _learning(evaluation),
            "rolling": _rolling(evaluation, drifts),
            "roc": _roc(evaluation),
            "calibration": _calibration(evaluation),
            "confusion": _confusion(evaluation, evaluation.runs[0], classes, "likeliest"),
        }
        for number, run in enumerate(evaluation.runs):
            if run.weighs_costs and len(evaluation.names) <= FEW_CLASSES:
                charts[f"verdicts-{number}"] = _confusion(evaluation, run, classes, "verdict")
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
    """Draw each model's mean over the seeds, in a band of one standard deviation.

    `at` counts the scored messages, and the axis counts those of the archive too.
    """
    places = at + evaluation.setup.archive
    for run in evaluation.runs:
        curves = np.array([metrics.error_curve(outcomes, at, window) for outcomes in run.by_seed])
        mean = curves.mean(axis=0)
        (line,) = axes.plot(places, mean, label=_label(run.name))
        if len(curves) > 1:
            spread = curves.std(axis=0, ddof=1)
            color = line.get_color()
            axes.fill_between(places, mean - spread, mean + spread, color=color, alpha=0.15)


def _learning(evaluation: Evaluation) -> Axes:
    axes = _axes("Messages", "Error so far, %")
    total = evaluation["messages"]
    at = np.unique(np.geomspace(min(10, total / 10 + 1), total, _POINTS).astype(np.int64))
    _plot_errors(axes, evaluation, at, None)
    axes.set(xscale="linear" if evaluation.setup.archive else "log", ylim=(0, None))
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
            axes.plot(100 * roc.false, 100 * roc.true, label=_label(run.name))
    axes.axvline(100 * evaluation.settings.false_positive_rate, color="0.3", linestyle=":")
    axes.set_xscale("symlog", linthresh=0.1)  # A filter lives at the far left.
    axes.set(xlim=(0, 100), ylim=(0, 101))
    axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
    return axes


def _calibration(evaluation: Evaluation) -> Axes:
    axes = _axes("Probability of the answer", "Share of right answers")
    for run in evaluation.runs:
        axes.plot(*metrics.calibration(run.outcomes), marker="o", label=_label(run.name))
    axes.plot([0, 1], [0, 1], color="0.3", linestyle=":")
    return axes


def _confusion(evaluation: Evaluation, run: Run, classes: Sequence[int], answer: str) -> Axes:
    """A row has all of its class's messages. No name is cut, so a long one's column is numbered."""
    matrix = metrics.confusion(run.outcomes["truth"], run.outcomes[answer], len(evaluation.names))
    rows = [evaluation.names[number] for number in classes]
    columns = list(rows)
    if len(rows) > FEW_CLASSES or max(map(len, rows)) > _LONGEST_HEADING:
        columns = [str(place) for place in range(1, len(rows) + 1)]
        rows = [f"{place}. {name}" for place, name in zip(columns, rows, strict=True)]
    counts = matrix[np.ix_(classes, classes)]
    unanswered = matrix[classes, -1]
    others = evaluation.counts[classes] - counts.sum(axis=1) - unanswered
    for heading, column in ("(other)", others), (NO_ANSWER, unanswered):
        if column.any():
            columns.append(heading)
            counts = np.column_stack([counts, column])
    shares = counts / evaluation.counts[classes].clip(1)[:, None]

    rows = list(map(_label, rows))
    lines = max(row.count("\n") + 1 for row in rows)
    size = (4.6 + 0.32 * len(columns), 2.4 + (0.12 + 0.18 * lines) * len(rows))
    axes = _axes(answer.capitalize(), "True class", size)
    axes.grid(False)
    axes.pcolormesh(range(len(columns)), range(len(rows)), shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        color = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], color=color, ha="center", va="center", size=9)
    axes.set_xticks(range(len(columns)), map(_label, columns))
    for tick in axes.get_xticklabels():
        if not tick.get_text().isdecimal():
            tick.set(rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), rows)
    axes.invert_yaxis()
    return axes


def _label(name: str) -> str:
    """A class's or a model's name, whole, on as many lines as it takes."""
    return "\n".join(map(direction.as_plain_text, textwrap.wrap(name, _LINE_CHARACTERS)))
