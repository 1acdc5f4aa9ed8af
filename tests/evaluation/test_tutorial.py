import csv
import doctest
import gzip
import json
import re
from itertools import chain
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


def read_table(name):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_table(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0].keys(), *map(dict.values, rows)])


def run(command):
    """Run a command of the page, with its stars expanded as a shell would."""
    expanded = (sorted(Path().glob(word)) if "*" in word else [word] for word in command.split())
    return invoke(*chain.from_iterable(expanded))


def test_the_pages_commands_lead_from_no_labels_to_a_router(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with gzip.open(data / "harder" / "banking77.jsonl.gz") as file:
        team = {message["text"].strip(): message["label"] for message in map(json.loads, file)}
    write_table("tickets.csv", [{"text": text} for text in sorted(team, key=team.get)])
    routing = TICKETS.read_text("utf-8").partition("## Route a topic")[0]
    commands = re.findall("    stream-nb (.*)", routing)
    pick_test, pick_first, train, pick, train_last, look, evaluate, predict, merge = commands
    picked = []

    def pick_and_label(command):
        run(command)
        rows = read_table(command.split()[-1])
        assert {row["label"] for row in rows} == {""}
        write_table(command.split()[-1], [row | {"label": team[row["text"]]} for row in rows])
        picked.extend(row["text"] for row in rows)

    pick_and_label(pick_test)
    pick_and_label(pick_first)
    for number in range(2, 16):
        run(train)
        pick_and_label(pick.replace("round-2", f"round-{number}"))
    assert len(set(picked)) == len(picked) == 2000

    run(train_last)
    assert re.search(r"transaction_charged_twice .*twice", run(look).stdout.split("top words")[1])
    advice = r"For 95% precision: --unsure-below ([\d.]+) \(answers ([\d.]+)% of the messages\)\."
    _, share = re.fullmatch(advice, run(evaluate).stdout.splitlines()[-1]).groups()
    assert abs(float(share) - float(re.search(advice, routing)[2])) < 8
    run(predict)
    labelled = set(picked)
    routed = [row for row in read_table("routed.csv") if row["text"] not in labelled]
    sure = [row for row in routed if row["unsure"] == "false"]
    assert fmean(row["predicted"] == team[row["text"]] for row in routed) > 0.85
    assert fmean(row["predicted"] == team[row["text"]] for row in sure) > 0.94
    run(merge)
    assert len(inspect("joined.snb")["class_counts"]) == 76
