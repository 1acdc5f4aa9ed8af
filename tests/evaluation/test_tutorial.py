import csv
import doctest
import gzip
import json
import re
from pathlib import Path
from statistics import fmean

from tests.commands import inspect, invoke

EXPERIMENTS = Path(__file__).parents[2] / "docs/experiments.md"
TICKETS = Path(__file__).parents[2] / "docs/tickets.md"


def test_the_experiments_print_what_the_page_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(EXPERIMENTS), module_relative=False, encoding="utf-8")
    assert attempted
    assert not failed
    assert "at message 2" in (tmp_path / "drift.html").read_text("utf-8")


def test_five_commands_route_the_banks_questions(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with gzip.open(data / "harder" / "banking77.jsonl.gz") as file:
        rows = [(message["text"], message["label"]) for message in map(json.loads, file)]
    for name, part in ("train.csv", rows[:10_003]), ("test.csv", rows[10_003:]):
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [("text", "category"), *sorted(part, key=lambda row: row[1])]
            )
    routing = TICKETS.read_text("utf-8").partition("## Route a topic")[0]
    train, look, evaluate, predict, merge = map(
        str.split, re.findall("    stream-nb (.*)", routing)
    )

    assert "sorted by class" in invoke(*train).stderr
    assert re.search(
        r"transaction_charged_twice .*twice", invoke(*look).stdout.split("top words")[1]
    )
    advice = r"For 95% precision: --unsure-below ([\d.]+) \(answers ([\d.]+)% of the messages\)\."
    limit, share = re.fullmatch(advice, invoke(*evaluate).stdout.splitlines()[-1]).groups()
    assert abs(float(share) - float(re.search(advice, routing)[2])) < 4
    invoke(*predict[:-1], limit)
    with Path("routed.csv").open(newline="", encoding="utf-8") as file:
        routed = list(csv.DictReader(file))
    sure = [row for row in routed if row["unsure"] == "false"]
    assert len(routed) == 3080
    assert 0.88 < fmean(row["predicted"] == row["category"] for row in routed) < 0.94
    assert 0.95 <= fmean(row["predicted"] == row["category"] for row in sure) < 0.952
    assert round(100 * len(sure) / len(routed), 1) == float(share)
    invoke(*merge)
    assert len(inspect("joined.snb")["class_counts"]) == 76
