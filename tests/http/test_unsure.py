import time

import pytest

from stream_nb.http import unsure
from tests.http.servers import LESSONS, in_process


@pytest.fixture
def server(tmp_path):
    """Every verdict of this one is unsure."""
    with in_process(tmp_path, unsure_below=1, variant="multinomial") as server:
        server.learn(*LESSONS)
        yield server


def label(server, row, name):
    return server.http.post("/unsure/label", json={"row": row["row"], "label": name})


def test_a_row_offers_its_likeliest_classes_and_leaves_once_labelled(server):
    server.learn({"text": "zebra", "label": "stripes"}, {"text": "okapi", "label": "neck"})
    (receipt,) = server.learn({"id": 7, "text": "free prize"})
    (row,) = server.status()["unsure"]
    ranked = sorted(receipt["proba"].items(), key=lambda pair: -pair[1])
    assert row["likely"] == [list(pair) for pair in ranked[:3]]
    assert (row["id"], row["text"], row["verdict"]) == ("7", "free prize", "spam")
    reply = server.http.post("/unsure/explain", json={"row": row["row"]}).json()
    assert reply["explanation"]["words"].keys() == {"free", "prize"}

    before = server.model.digest()
    assert label(server, row, "ham").json() == {"id": 7, "status": "learned"}
    assert (server.model.class_counts["ham"], server.status()["unsure"]) == (3, [])
    assert label(server, row, None).json()["status"] == "unlearned"
    assert (server.model.digest(), server.status()["unsure"]) == (before, [row])


def test_messages_that_are_labelled_in_any_way_are_not_listed(server):
    server.learn({"id": "early", "label": "ham"}, {"id": "late", "text": "a"})
    server.learn({"id": "early", "text": "b"}, {"id": "open", "text": "c"})
    server.learn({"id": "both", "text": "d"}, {"id": "both", "label": "ham"})
    server.learn({"id": "late", "label": "ham"}, *[{"text": "e", "label": "ham"}] * 300)
    assert [row["id"] for row in server.status()["unsure"]] == ["open"]


@pytest.mark.parametrize("newer", [{"id": 5}, {"id": "5"}, {"id": 5, "label": "spam"}])
def test_a_label_never_reaches_a_text_that_was_not_shown(server, newer):
    server.learn({"id": 5, "text": "shown"})
    (row,) = server.status()["unsure"]
    server.learn(newer | {"text": "never shown"})
    before = server.model.digest()
    refused = label(server, row, "ham")
    assert refused.status_code == 409
    assert "taken its id" in refused.json()["error"]
    assert server.model.digest() == before
    assert "shown" not in [row["text"] for row in server.status(hold=row["row"])["unsure"]]


def test_an_id_that_is_taken_within_the_batch_lists_only_its_last_text(server):
    server.learn({"id": "a", "text": "first"}, {"id": "a", "text": "second"})
    server.learn({"id": "b", "text": "third"}, {"id": "b", "text": "fourth", "label": "ham"})
    assert [row["text"] for row in server.status()["unsure"]] == ["second"]


def test_tenants_who_share_an_id_each_get_their_own_label(tmp_path):
    with in_process(tmp_path, unsure_below=1, tenant_field="user") as server:
        server.learn(*LESSONS, {"id": "m", "text": "gnu"})
        (of_nobody,) = server.status()["unsure"]
        server.learn({"id": "m", "text": "okapi", "user": "ann"})
        server.learn({"id": "m", "text": "zebra", "user": "bob"})
        of_bob, of_ann = server.status()["unsure"]
        assert label(server, of_nobody, "spam").status_code == 409
        assert label(server, of_ann, "spam").json()["status"] == "learned"
        assert server.status()["unsure"] == [of_bob]
        assert server.model.class_counts == {"spam": 3, "ham": 2}
        server.learn({"id": "m", "label": None, "user": "ann"})
        assert server.model.class_counts == {"spam": 2, "ham": 2}


def test_a_held_row_outlasts_a_flood(server):
    server.learn({"id": "held", "text": "zebra"})
    (row,) = server.status()["unsure"]
    server.learn(*[{"text": "okapi"}] * 5 * unsure.KEPT)
    assert row not in server.status()["unsure"]
    rows = server.status(hold=f"{row['row']},nonsense")["unsure"]
    assert (rows[0], len(rows)) == (row, unsure.LISTED)
    assert label(server, row, "ham").json() == {"id": "held", "status": "learned"}


def test_bad_calls_get_a_reason(server):
    server.learn({"text": "zebra"})
    (row,) = server.status()["unsure"]
    for body in (b"", b"[]", b'{"row": 5}', b'{"row": "\xff"}', b"[" * 10**5):
        for path in ("/unsure/label", "/unsure/explain"):
            assert server.http.post(path, content=body).status_code == 400
    assert "control character" in label(server, row, "a\nb").json()["error"]
    assert server.status()["unsure"] == [row]


def test_few_are_kept_and_cut_short_and_not_for_long(server, monkeypatch):
    server.learn(*[{"id": i, "text": "x " * 1000} for i in range(150)])
    status = server.status()
    assert [row["id"] for row in status["unsure"]] == [str(149 - i) for i in range(unsure.LISTED)]
    assert {len(row["text"]) for row in status["unsure"]} == {unsure.SHOWN_CHARACTERS}
    assert status["unsure_kept"] == unsure.KEPT
    later = time.time() + 8 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert server.status()["unsure"] == []
    assert label(server, status["unsure"][0], "ham").status_code == 409


def test_no_window_keeps_no_text(tmp_path):
    with in_process(tmp_path, window_days=0) as server:
        assert server.learn({"id": "a", "text": "zebra"})[0]["unsure"]
        assert "zebra" not in server.http.get("/status").text
        assert server.http.post("/learn", json={"id": "a", "label": "ham"}).status_code == 400


def test_a_mail_is_shown_as_its_recipient_sees_it(tmp_path):
    mail = (
        "Received: by relay.example\nFrom: a@example.org\nSubject: =?utf-8?q?Caf=C3=A9?=\n"
        "Content-Type: text/html\nContent-Transfer-Encoding: base64\n\nPHA+SGVsbG88L3A+"
    )
    with in_process(tmp_path, mail=True) as server:
        server.learn({"text": mail})
        assert server.status()["unsure"][0]["text"] == "From: a@example.org\nSubject: Café\nHello"
