"""Mail is parsed in a sandbox. Whatever becomes of that, each mail is answered, and exactly."""

import gc
import os
import signal
import threading
import weakref

import pytest

from stream_nb import processes, sandbox
from stream_nb.labels import LabelStore
from stream_nb.runtime.mail import MailReader
from stream_nb.settings import StateSettings
from stream_nb.text.mail import read_mail
from tests.commands import descendants, is_alive, wait_for
from tests.streams import Stream, late, wordy

MAILS = [m | {"text": f"Subject: {m['text']}\n\n{m['text']} Ꮳherokee"} for m in wordy(600)]
TEXTS = [mail["text"] for mail in MAILS]


def faulty(fault):
    return f"Content-Type: text/html\n\n<p hidden>lunch</p>spam1 spam2 spam3 fault:{fault}"


@pytest.fixture
def stream(faults, tmp_path):
    stream = Stream(LabelStore(tmp_path / "store", 0, StateSettings()), mail=True, explain=True)
    with stream.engine:
        yield stream.feed(*MAILS[:100])


def started_by(action):
    before = set(descendants(os.getpid()))
    return action(), set(descendants(os.getpid())) - before


def warm_reader():
    reader = MailReader()
    reader.read(TEXTS[:1])
    return reader


def test_a_backlog_gets_the_answers_that_a_trickle_does():
    backlog = Stream(mail=True).feed_in_batches(MAILS, 200)
    assert backlog.answers == Stream(mail=True).feed_in_batches(MAILS, 20).answers


@pytest.mark.parametrize("fault", ["crash", "abort", "panic", "spin", "sleep", "hog"])
def test_a_mail_that_the_parser_fails_on_is_answered_and_taken_back(stream, fault, monkeypatch):
    monkeypatch.setattr(sandbox, "GRACE_SECONDS", 1.0 if fault == "sleep" else 4.0)
    digest = stream.model.digest()
    mail = {"id": "bad", "text": faulty(fault), "label": "spam"}
    stream.feed(*MAILS[100:110], mail, *MAILS[110:120])
    are_plain = [content.is_plain for content in stream.outcome.contents]
    assert are_plain == [False] * 10 + [True] + [False] * 10
    assert (stream.answers[110]["label"], stream.errors) == ("spam", [])
    assert "spam1" in stream.answers[110]["explanation"]["words"]
    stream.feed(late(None, "bad"), *(late(None, mail["id"]) for mail in MAILS[100:120]))
    assert stream.model.digest() == digest


@pytest.mark.parametrize("is_sent_again", [False, True])
def test_a_plain_reading_is_taken_back_though_the_parser_now_copes(stream, faults, is_sent_again):
    digest = stream.model.digest()
    mail = {"id": "bad", "text": faulty("crash"), "label": "spam"}
    stream.feed(mail)
    faults.touch()
    stream.feed(*[mail] * is_sent_again).feed(late("ham", "bad")).feed(late(None, "bad"))
    assert stream.model.digest() == digest


def test_a_label_is_refused_if_its_mail_can_no_longer_be_read_as_it_was(stream, faults):
    before = stream.model.digest()
    faults.touch()
    stream.feed({"id": "bad", "text": faulty("crash"), "label": "spam"})
    digest = stream.model.digest()
    faults.unlink()
    stream.feed(MAILS[100], late("ham", "bad"), late(None, MAILS[100]["id"]))
    assert stream.model.digest() == digest
    assert ["can no longer be read" in error.error for error in stream.errors] == [True]
    faults.touch()
    assert stream.feed(late(None, "bad")).model.digest() == before


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_no_reading_depends_on_what_is_done_to_the_processes(number):
    reader, children = started_by(warm_reader)
    assert len(children) == 2
    for child in children:
        os.kill(child, number)
    assert reader.read(TEXTS[:1]) == [(read_mail(TEXTS[0]), False)]
    reader.close()
    wait_for(lambda: not any(map(is_alive, children)))


@pytest.mark.parametrize("is_closed", [True, False])
def test_an_engine_leaves_nothing_behind(is_closed):
    threads = set(threading.enumerate())
    stream, children = started_by(lambda: Stream(mail=True, explain=True).feed(*MAILS))
    assert children
    model = weakref.ref(stream.model)
    if is_closed:
        stream.engine.close()
        assert set(threading.enumerate()) <= threads
    else:
        del stream
        gc.collect()
        assert model() is None
    wait_for(lambda: set(threading.enumerate()) <= threads and not any(map(is_alive, children)))


def test_a_sandbox_that_was_started_ahead_is_used():
    processes.start_mail_readers()
    reader, children = started_by(warm_reader)
    assert len(children) == 1  # The worker, but no second host.
    reader.close()
