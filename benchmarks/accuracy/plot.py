"""The errors of every classifier on every corpus, in one picture."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.accuracy.figures import Result

OUR_COLOUR = "#c2255c"
_PEER_COLOURS = ("#1971c2", "#2f9e44", "#e8890c", "#7048e8", "#0c8599", "#868e96", "#5c4033")


def draw(results: Sequence[Result], path: Path) -> None:
    figure = Figure((9, 1.4 + 0.36 * len(results)), layout="constrained")
    axes = figure.subplots()
    ours = [result.ours["error_pct"] for result in results]
    axes.scatter(
        ours, range(len(results)), 170, OUR_COLOUR, marker="*", label="stream-nb", zorder=3
    )
    names = sorted({name for result in results for name in result.peers})
    for name, colour, marker in zip(names, cycle(_PEER_COLOURS), cycle("osD^vPX")):
        ran = {row: one.peers[name] for row, one in enumerate(results) if name in one.peers}
        errors = [figures["error_pct"] for figures in ran.values()]
        axes.scatter(errors, list(ran), 32, colour, marker=marker, label=name, alpha=0.8, zorder=2)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(results)), [result.corpus.name for result in results])
    axes.invert_yaxis()
    axes.set_xlabel("Errors, % of messages (log scale; left is better)")
    axes.grid(color="#e9ecef", which="both")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=130)
