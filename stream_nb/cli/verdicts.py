"""Explained answers, for a person at a terminal."""

import json

from rich.console import Console
from rich.table import Table
from rich.text import Text

_BAR = 24


def show(answers: bytes) -> None:
    console = Console(highlight=False)
    for answer in map(json.loads, answers.splitlines()):
        label, why = answer["label"], answer["explanation"]
        if label is None:
            console.print(Text(f"{answer['id']}: no verdict", style="dim"))
            continue
        heading = Text.assemble((label, "bold"), f" {answer['proba'][label]:.1%}")
        heading.append(
            " (unsure)" * answer["unsure"] + f", against {why['runner_up']}", style="dim"
        )
        rows = {**why["words"], "(other words)": why["rest"], "(no words)": why["base"]}
        widest = max(map(abs, rows.values())) or 1
        table = Table.grid(padding=(0, 2))
        for word, weight in rows.items():
            style = "green" if weight > 0 else "red"
            printable = "".join(c if c.isprintable() else "\ufffd" for c in word)
            bar = Text("█" * round(_BAR * abs(weight) / widest), style=style)
            table.add_row("", Text(printable), Text(f"{weight:+.2f}", style=style), bar)
        console.print(heading, table)
