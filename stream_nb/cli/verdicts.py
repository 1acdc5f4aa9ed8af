"""Explained answers, for a person at a terminal."""

import json

_BAR = 24


def show(answers: bytes) -> None:
    """Print each answer's verdict, and a bar for each word that weighed on it."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False)
    for answer in map(json.loads, answers.splitlines()):
        label = answer["label"]
        why = answer["explanation"]
        if label is None:
            console.print(Text(printable(f"{answer['id']}: no verdict"), style="dim"))
            continue
        heading = Text.assemble((label, "bold"), f" {answer['proba'][label]:.1%}")
        unsure = " (unsure)" if answer["unsure"] else ""
        heading.append(f"{unsure}, against {why['runner_up']}", style="dim")
        rows = {**why["words"], "(other words)": why["rest"], "(no words)": why["base"]}
        widest = max(map(abs, rows.values())) or 1
        table = Table.grid(padding=(0, 2))
        for word, weight in rows.items():
            style = "green" if weight > 0 else "red"
            bar = Text("█" * round(_BAR * abs(weight) / widest), style=style)
            table.add_row("", Text(printable(word)), Text(f"{weight:+.2f}", style=style), bar)
        console.print(heading, table)


def printable(text: str) -> str:
    """A user's text without the characters that would steer a terminal."""
    return "".join(character if character.isprintable() else "\ufffd" for character in text)
