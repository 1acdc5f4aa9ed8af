"""An operator's commands on a state folder, whether its stream runs or has stopped."""

import json
import time
from contextlib import nullcontext
from pathlib import Path

import pytest

from stream_nb.labels.retraction import Retraction
from stream_nb.local.inbox import Inbox
from tests.commands import inspect, invoke, wait_for
from tests.http import servers
from tests.streams import late, lines, wordy

FIELDS = "--reporter-field", "by", "--trusted-field", "trusted"
RUN = "run", "--input", "-", "--state", "state", *FIELDS
FLOOD = [late("junk", f"m{i}", by="eve") for i in range(50)]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def show(id):
    return json.loads(invoke("show", id, "--json", "--state", "state").stdout)


def retract(*arguments, **keywords):
    return invoke("retract", "--state", "state", *arguments, **keywords).stderr


def test_it_says_how_much_and_asks_and_can_be_repeated():
    invoke(*RUN, input=lines(wordy(200)))
    before = inspect("state")["digest"]
    invoke(*RUN, input=lines(FLOOD))
    assert "takes back 50 labels" in retract("--reporter", "eve", input="n\n", status=1)
    assert (show("m0")["label"], show("m0")["reporter"]) == ("junk", "eve")
    retract("--reporter", "eve", input="y\n")
    assert inspect("state")["digest"] == before
    assert "takes back 0 labels" in retract("--reporter", "eve", "--yes")
    invoke(*RUN, input=lines(late(None, f"m{i}") for i in range(200)))
    assert inspect("state")["tokens"] == 0


def test_a_running_server_carries_a_command_out(tmp_path):
    with servers.in_process(tmp_path, reporter_field="by") as server:
        server.learn(*wordy(200))
        before = server.model.digest()
        server.learn(*FLOOD)
        assert show("m1")["label"] == "junk"
        retract("--reporter", "eve", "--yes")
        assert server.model.digest() == before


@pytest.mark.parametrize("was_done", [False, True])
def test_a_command_that_a_crash_left_is_carried_out_once(tmp_path, was_done):
    invoke(*RUN, input=lines(wordy(200)))
    before = inspect("state")["digest"]
    invoke(*RUN, input=lines(FLOOD))
    if was_done:
        retract("--reporter", "eve", "--yes")
    left = Inbox(tmp_path / "state").add(Retraction(reporter="eve"))
    left.with_name("1.json").write_text("no command")
    with servers.in_process(tmp_path) as server:
        wait_for(lambda: not left.exists())
        assert server.model.digest() == before


def test_a_span_of_time_is_given_as_dates_or_as_ages():
    invoke(*RUN, input=lines(wordy(5)))
    time.sleep(0.01)
    between = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now := time.time()))
    between += f".{int(now % 1 * 1000):03}Z"
    time.sleep(0.01)
    invoke(*RUN, input=lines(FLOOD[:3]))
    assert "takes back 0 labels" in retract("--until", "1h", "--yes")
    assert "takes back 3 labels" in retract("--since", between, "--yes")
    assert "takes back 5 labels" in retract("--since", "1.5d", "--yes")
    assert inspect("state")["class_counts"] == {}


def test_a_table_can_name_its_reporters():
    Path("in.csv").write_text("ID;Text;Label;By;Trusted\n1;win;spam;eve;\n2;lunch;ham;mod;TRUE\n")
    invoke("run", "--input", "in.csv", "--state", "state", *FIELDS)
    assert [(show(id)["reporter"], show(id)["trusted"]) for id in "12"] == [
        ("eve", False),
        ("mod", True),
    ]


def test_show_keeps_a_users_text_from_steering_the_terminal():
    message = {"id": "x", "text": "win \x1b[2J", "label": "spam", "by": "\x1b]0;eve"}
    invoke(*RUN, input=lines([*wordy(20), message, late("ham", "x", trusted=True)]))
    shown = invoke("show", "x", "--state", "state").stdout
    assert "\x1b" not in shown
    assert all(words in shown for words in ("label     ham", "trusted", "eve", "today"))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("show", "m9", "--state", "state"), 1, "no message with the id 'm9'"),
        (("show", "m0", "--state", "other"), 1, "not a state folder"),
        (("show", "m0"), 2, "Missing --state"),
        (("erase", "--state", "state"), 2, "Name the messages"),
        (("retract", "--state", "state"), 2, "Name the labels"),
        (("retract", "--state", "state", "--reporter", ""), 2, "Name the labels"),
        (("retract", "--state", "state", "--since", "noon"), 2, "neither a time"),
    ],
)
def test_it_names_what_is_wrong(arguments, status, words):
    invoke(*RUN, input=lines(wordy(2)))
    assert words in invoke(*arguments, status=status).stderr
    assert not Path("other").exists()


def has_secret():
    return any(
        b"secret" in path.read_bytes() for path in Path("state").rglob("*") if path.is_file()
    )


def test_an_erased_message_leaves_the_model_the_folder_and_the_dashboard(tmp_path):
    with servers.in_process(tmp_path, unsure_below=1) as server:
        server.learn(*servers.LESSONS)
        before = server.model.digest()
        server.learn({"id": "a", "text": "secret prize", "label": "spam"})
        server.learn({"id": "b", "text": "secret lunch"})
        assert has_secret()
        assert [row["id"] for row in server.status()["unsure"]] == ["b"]
        said = invoke("erase", "--id", "a", "--id", "b", "--id", "c", "-y", "--state", "state")
        assert "erases 2 messages" in said.stderr
        assert (server.model.digest(), has_secret(), server.status()["unsure"]) == (
            before,
            False,
            [],
        )
    assert "damaged" not in invoke(*RUN, input=lines([late(None, "s1")])).stderr
    assert inspect("state")["class_counts"] == {"spam": 1, "ham": 2}


def test_a_tenant_is_erased_while_the_stream_is_stopped():
    ann = [message | {"user": "ann"} for message in wordy(100)]
    bob = [message | {"user": "bob", "text": f"secret {message['text']}"} for message in wordy(50)]
    invoke(*RUN, "--tenant-field", "user", "--autolearn", input=lines(ann))
    before = inspect("state")["digest"]
    unlabelled = [{"text": message["text"], "user": "bob"} for message in bob]
    invoke(*RUN, "--autolearn", input=lines([*bob, *unlabelled, *bob[:5]]))
    erase = "erase", "--tenant", "bob", "--yes", "--state", "state"
    assert "erases 100 messages" in invoke(*erase).stderr
    assert (inspect("state")["digest"], has_secret()) == (before, False)
    assert "erases 0 messages" in invoke(*erase).stderr
    assert "takes back 100 labels" in retract("--since", "1d", input="n\n", status=1)
    invoke(*RUN, input=lines(bob[:1]))
    assert show("m0")["text"] == bob[0]["text"]


def test_the_dashboard_names_those_who_dispute_until_they_are_retracted(tmp_path):
    def reports(first, count, **author):
        ham = [message for message in messages if message["label"] == "ham"]
        return [message | {"label": "spam", "id": None} | author for message in ham[first:][:count]]

    messages = list(wordy(1000))
    with servers.in_process(tmp_path, reporter_field="by", tenant_field="user") as server:
        server.learn(*(message | {"by": "honest"} for message in messages[:900:9]), *messages)
        before = server.status()["disputes"]["reporters"].get("honest", 0)
        for i in range(30):
            server.learn(*reports(i, 1, by=f"once {i}"))
        server.learn(*reports(100, 40, by="eve", user="acme"))
        disputes = server.status()["disputes"]
        assert (next(iter(disputes["reporters"].items())), before < 40) == (("eve", 40), True)
        assert (len(disputes["reporters"]), disputes["tenants"]) == (10, {"acme": 40})
        retract("--reporter", "eve", "--yes")
        wait_for(lambda: not server.status()["disputes"]["tenants"])
        assert "eve" not in server.status()["disputes"]["reporters"]


@pytest.mark.parametrize("is_running", [False, True])
def test_a_swapped_model_lasts_and_takes_labels_for_earlier_messages(tmp_path, is_running):
    Path("new.jsonl").write_bytes(lines(wordy(30, 1, ("a", "b"))))
    invoke("train", "new.jsonl", "--model", "new.snb")
    invoke(*RUN, input=lines(wordy(20)))
    with servers.in_process(tmp_path) if is_running else nullcontext():
        said = invoke("swap-model", "new.snb", "--state", "state", input="y\n").stderr
    assert "This swaps a model of" in said
    invoke(*RUN, input=lines([late(None, "m0")]))
    assert inspect("state")["digest"] == inspect("new.snb")["digest"]
    invoke(*RUN, input=lines([late("c", "m1")]))
    assert inspect("state")["class_counts"] == inspect("new.snb")["class_counts"] | {"c": 1}
    assert not list(Path("state/commands").iterdir())


@pytest.mark.parametrize("variant", ["multinomial", "gaussian"])
def test_a_model_that_counts_other_features_is_not_swapped_in(variant):
    Path("new.csv").write_text("text,label\n1,a\n2,b\n")
    invoke("train", "new.csv", "--model", "new.snb", "--variant", variant)
    invoke(*RUN, input=lines(wordy(20)))
    assert variant in invoke("swap-model", "new.snb", "--state", "state", "-y", status=1).stderr
    assert not Path("state/commands").exists()
