"""An evaluation as tables, for the terminal and for the report."""

from typing import Any

from stream_nb.evaluation.results import Evaluation, percent, shown, shown_mean

Table = list[list[str]]
"""A row of headings, and then the rows."""
Figures = dict[str, Any]
"""A model's part of an evaluation's summary, or that of its verdicts."""

NO_ANSWER = "(no answer)"


def overview(evaluation: Evaluation) -> Table:
    """The main figures of each model."""
    held_out = evaluation.setup.is_held_out
    headings = {"error_pct": "Error %"}
    if held_out:
        headings["accuracy_pct"] = "Accuracy %"
    if held_out and len(evaluation.names) > 3:
        headings["top_3_pct"] = "Top 3 %"
    headings |= {"log_loss": "Log loss", "macro_f1": "Macro F1"}
    if "caught_pct" in evaluation.summary:
        headings["one_minus_auc_pct"] = "1 - AUC %"
        headings["caught_pct"] = (
            f"Caught % at {percent(evaluation.settings.false_positive_rate)} FPR"
        )
    table = _by_model(evaluation, evaluation["models"], headings)
    if evaluation.shows_verdicts:  # Without them, models that differ only in those look equal.
        for row, (_, wrong, *_) in zip(table, verdicts(evaluation), strict=True):
            row.insert(2, wrong)
    return table


def verdicts(evaluation: Evaluation) -> Table:
    """How each model's verdicts did, after its own losses and thresholds."""
    headings = {"error_pct": "Wrong verdicts %"}
    if "caught_pct" in evaluation.summary:
        headings |= {"caught_pct": "Caught %", "false_alarms_pct": "False alarms %"}
    headings["unsure_pct"] = "Unsure %"
    return _by_model(evaluation, [model["verdicts"] for model in evaluation["models"]], headings)


def _by_model(evaluation: Evaluation, figures: list[Figures], headings: dict[str, str]) -> Table:
    rows = [
        [run.name, *(shown_mean(of_run, key) for key in headings)]
        for run, of_run in zip(evaluation.runs, figures, strict=True)
    ]
    return [["Model", *headings.values()], *rows]


def by_class(evaluation: Evaluation) -> Table:
    """The first model's figures for each class, the worst first."""
    ranked = sorted(evaluation["per_class"].items(), key=lambda item: (item[1]["f1"], item[0]))
    rows = [
        [name, f"{evaluation['class_counts'][name]:,}", *map(shown, rates.values())]
        for name, rates in ranked
    ]
    return [["Class", "Messages", "Precision", "Recall", "F1"], *rows]


def matrix(corner: str, figures: Figures) -> Table:
    """The whole confusion matrix of a model or of its verdicts. It has every message once."""
    counts = figures["confusion"]
    names = sorted(counts)
    table = [[corner, *names], *([a, *(f"{counts[a][b]:,}" for b in names)] for a in names)]
    if unanswered := figures["unanswered"]:
        column = [NO_ANSWER, *(f"{unanswered.get(name, 0):,}" for name in names)]
        return [[*row, cell] for row, cell in zip(table, column, strict=True)]
    return table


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


def coverage(evaluation: Evaluation) -> Table:
    """The first model's precision against its coverage."""
    rows = [
        [str(row["unsure_below"]), shown(row["coverage_pct"], 1), shown(row["precision_pct"], 1)]
        for row in evaluation["coverage"]
    ]
    return [["Unsure below", "Sure verdicts %", "Their precision %"], *rows]
