"""Tables, printed a row at a time, and what they were measured on."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

Cell = str | float | None
Row = Sequence[Cell]


def table(title: str, header: Sequence[str], rows: Iterable[Row]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(show, row))} |", flush=True)


def show(cell: Cell) -> str:
    """Numbers get three digits."""
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{float(f'{cell:.3g}'):,.0f}" if cell >= 99.95 else f"{cell:#.3g}"


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{os.cpu_count()} cores of {named[0] if named else platform.machine()}, "
        f"{gigabytes:.0f} GB, {platform.system()}, Python {platform.python_version()}."
    )
