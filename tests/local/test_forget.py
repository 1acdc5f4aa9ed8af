"""`forget` on a state folder."""

import json

import pytest

from tests.commands import inspect, invoke
from tests.streams import late, lines, wordy

RUN = "run", "--input", "-", "--state", "s"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verdicts(*users):
    messages = [{"text": "weekly newsletter", "user": user} for user in users]
    answers = invoke(*RUN, input=lines(messages)).stdout.splitlines()
    return [json.loads(answer)["proba"]["spam"] for answer in answers]


def test_a_forgotten_tenant_is_as_a_new_one_and_the_others_keep_their_layers():
    reports = [
        {"id": i, "text": "weekly newsletter", "user": user, "label": label}
        for i in range(20)
        for user, label in [("ann", "spam"), ("bob", "ham"), ("cat", "ham")]
    ]
    invoke(*RUN, "--tenant-field", "user", input=lines([*wordy(40), *reports]))
    ann, bob, new = verdicts("ann", "bob", "new")
    assert bob < new < ann
    before = inspect("s")
    assert "Forgot the" in invoke("forget", "--tenant", "ann", "--state", "s").stderr
    assert inspect("s")["tokens"] < before["tokens"]
    assert inspect("s")["class_counts"] == before["class_counts"]
    ann, bob, new = verdicts("ann", "bob", "new")
    assert bob < ann == pytest.approx(new)
    assert "taught nothing" in invoke("forget", "--tenant", "ann", "--state", "s").stderr
    invoke(*RUN, input=lines([late(None, 0, user="ann")]))
    assert inspect("s")["class_counts"]["spam"] == before["class_counts"]["spam"] - 1


def test_it_names_what_is_missing(tmp_path):
    command = "forget", "--tenant", "ann"
    assert "Missing --state" in invoke(*command, status=2).stderr
    assert "not a state folder" in invoke(*command, "--state", "s", status=1).stderr
    assert not (tmp_path / "s").exists()
    invoke(*RUN, input=lines(wordy(2)))
    assert "no --tenant-field" in invoke(*command, "--state", "s", status=1).stderr
