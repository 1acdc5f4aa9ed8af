"""An evaluation as tables and sentences, for the terminal and for the report."""

import shlex
from typing import Any

from stream_nb.evaluation.results import Evaluation, shown, shown_mean

Table = list[list[str]]
"""A row of headings, and then the rows."""


def overview(evaluation: Evaluation, *, held_out: bool) -> Table:
    """The main figures of each model."""
    headings = {"error_pct": "Error %"}
    if held_out:
        headings["accuracy_pct"] = "Accuracy %"
    if held_out and len(evaluation.names) > 3:
        headings["top_3_pct"] = "Top 3 %"
    headings |= {"log_loss": "Log loss", "macro_f1": "Macro F1"}
    if "caught_pct" in evaluation.summary:
        headings["one_minus_auc_pct"] = "1 - AUC %"
        headings["caught_pct"] = (
            f"Caught % at {_percent(evaluation.settings.false_positive_rate)} FPR"
        )
    rows = [[m["model"], *(shown_mean(m, key) for key in headings)] for m in evaluation["models"]]
    return [["Model", *headings.values()], *rows]


def by_class(evaluation: Evaluation) -> Table:
    """The first model's figures for each class, the worst first."""
    ranked = sorted(evaluation["per_class"].items(), key=lambda item: (item[1]["f1"], item[0]))
    rows = [
        [name, f"{evaluation['class_counts'][name]:,}", *map(shown, rates.values())]
        for name, rates in ranked
    ]
    return [["Class", "Messages", "Precision", "Recall", "F1"], *rows]


def matrix(corner: str, counts: dict[str, dict[str, int]]) -> Table:
    """A whole confusion matrix."""
    names = sorted(counts)
    return [[corner, *names], *([a, *(f"{counts[a][b]:,}" for b in names)] for a in names)]


def confusions(evaluation: Evaluation, largest: list[dict[str, Any]]) -> Table:
    """Some confusions, with the share of its true class that each takes."""
    sizes = evaluation["class_counts"]
    rows = [
        [
            c["true"],
            c["said"],
            f"{c['messages']:,}",
            shown(100 * c["messages"] / sizes[c["true"]], 1),
        ]
        for c in largest
    ]
    return [["True class", "Taken for", "Messages", "% of the class"], *rows]


def verdicts(evaluation: Evaluation) -> Table:
    """How each model's verdicts did, after losses and thresholds."""
    rows = [
        [
            model["model"],
            shown(model["verdicts"]["error_pct"]),
            shown(model["verdicts"]["unsure_pct"]),
        ]
        for model in evaluation["models"]
    ]
    return [["Model", "Wrong verdicts %", "Unsure %"], *rows]


def coverage(evaluation: Evaluation) -> Table:
    """The first model's precision against its coverage."""
    rows = [
        [str(row["unsure_below"]), shown(row["coverage_pct"], 1), shown(row["precision_pct"], 1)]
        for row in evaluation["coverage"]
    ]
    return [["Unsure below", "Sure verdicts %", "Their precision %"], *rows]


def advice(evaluation: Evaluation) -> list[str]:
    """The flags that would have met the experiment's goals with the first model."""
    sentences = []
    if "caught_pct" in evaluation.summary:
        rate = _percent(evaluation.settings.false_positive_rate)
        goal = f"For at most {rate} false alarms ({_false_alarm(evaluation)})"
        if (ratio := evaluation["threshold"]) is None:
            sentences.append(f"{goal}: no threshold is high enough.")
        else:
            value = shlex.quote(f"{evaluation['positive']}={ratio:.15g}")
            sentences.append(f"{goal}: --threshold {value}")
    goal = f"For {_percent(evaluation.settings.precision)} precision"
    if (cutoff := evaluation["unsure_below"]) is None:
        return [*sentences, f"{goal}: not even the surest verdicts are that precise."]
    share = next(row for row in evaluation["coverage"] if row["unsure_below"] == cutoff)
    answers = f"answers {share['coverage_pct']:.1f}% of the messages"
    return [*sentences, f"{goal}: --unsure-below {cutoff:.15g} ({answers})."]


def _false_alarm(evaluation: Evaluation) -> str:
    """Which mistake is a false alarm, in words."""
    positive = evaluation["positive"]
    others = [name for name in evaluation["class_counts"] if name != positive]
    mistaken = repr(others[0]) if len(others) == 1 else "any other class"
    return f"{mistaken} taken for {positive!r}"


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
