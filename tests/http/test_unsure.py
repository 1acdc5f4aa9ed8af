import time

import pytest

from stream_nb.http import unsure
from stream_nb.sources import generated
from stream_nb.text.near_copies import EXCERPT_CHARACTERS
from tests.commands import invoke
from tests.http.servers import LESSONS, in_process, unlike_texts


@pytest.fixture
def server(doubter):
    return doubter


def label(server, row, name, page=None):
    return server.http.post("/unsure/label", json={"row": row["row"], "label": name, "page": page})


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
        assert label(server, of_ann, None).json()["status"] == "unlearned"
        assert server.model.class_counts == {"spam": 2, "ham": 2}


def test_a_held_row_outlasts_a_flood(server):
    server.learn({"id": "held", "text": "zebra"})
    (row,) = server.status()["unsure"]
    server.learn(*[{"text": text} for text in unlike_texts(5 * unsure.KEPT)])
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
    server.learn(*[{"id": i, "text": text * 100} for i, text in enumerate(unlike_texts(150))])
    status = server.status()
    assert [row["id"] for row in status["unsure"]] == [str(149 - i) for i in range(unsure.LISTED)]
    assert {len(row["text"]) for row in status["unsure"]} == {EXCERPT_CHARACTERS}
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


@pytest.mark.parametrize("pages", [("ann", "bob"), (None, None)])
@pytest.mark.parametrize("second", ["ham", "spam"])
def test_the_second_to_label_a_row_is_told_of_the_first(server, pages, second):
    server.learn({"text": "zebra"})
    (row,) = server.status()["unsure"]
    assert label(server, row, "ham", pages[0]).status_code == 200
    refused = label(server, row, second, pages[1])
    assert (refused.status_code, "that message ham" in refused.json()["error"]) == (409, True)
    assert label(server, row, None, "carl").status_code == 409
    assert server.model.class_counts == {"spam": 2, "ham": 3}
    assert label(server, row, None, pages[0]).status_code == 200
    assert label(server, row, second, pages[1]).status_code == 200


def test_a_label_whose_reply_was_lost_can_be_sent_again(server):
    server.learn({"text": "zebra"})
    (row,) = server.status()["unsure"]
    for name, hams in ("ham", 3), ("ham", 3), (None, 2), (None, 2):
        assert label(server, row, name, "ann").status_code == 200
        assert server.model.class_counts["ham"] == hams


def test_each_way_of_leaving_the_list_is_named(server, tmp_path):
    ids = ["here", "elsewhere", "replaced", "erased", "moved"]
    server.learn(*[{"id": id, "text": id} for id in ids])
    rows = {row["id"]: row for row in server.status()["unsure"]}
    label(server, rows["here"], "ham")
    server.learn({"id": "elsewhere", "label": "ham"}, {"id": "replaced", "text": "zebra"})
    invoke("erase", "--id", "erased", "--yes", "--state", tmp_path / "state")

    def why(id):
        return server.status(hold=rows[id]["row"])["gone"].get(rows[id]["row"])

    assert why("here") == "someone has labelled it ham on this dashboard"
    assert why("elsewhere") == "it has been labelled elsewhere"
    assert why("replaced") == "a newer message has taken its id"
    assert why("erased") == "it has been erased"
    server.stats.reassigned([0])
    assert why("moved") is None
    server.stats.reassigned([1])
    assert why("moved") == "its partition has been given to another worker"
    assert {label(server, row, "spam").status_code for row in rows.values()} == {409}


def test_near_copies_share_a_row_and_push_no_other_off(server):
    copies = [{"id": i, "text": f"Your code is {i}. It is good for an hour."} for i in range(500)]
    server.learn({"text": "zebra"}, *copies)
    first, other = server.status()["unsure"]
    assert (first["id"], first["copies"], first["sampled"]) == ("0", 499, False)
    assert (other["text"], other["copies"]) == ("zebra", 0)
    label(server, first, "ham")
    assert server.model.class_counts == {"spam": 2, "ham": 3}
    server.learn(copies[7], copies[8])
    assert [row["copies"] for row in server.status()["unsure"]] == [1, 0]


def test_a_flood_is_sampled_and_its_row_says_so(server, monkeypatch):
    monkeypatch.setattr(unsure, "_READ_A_SECOND", 0)
    server.learn(*[{"text": f"Your code is {i}."} for i in range(3 * unsure.READ_IN_A_BURST)])
    (row,) = server.status()["unsure"]
    assert row["sampled"]
    assert unsure.READ_IN_A_BURST <= row["copies"] < 1.1 * unsure.READ_IN_A_BURST


def test_a_flood_of_unfamiliar_texts_leaves_the_close_calls_alone(tmp_path):
    lessons = list(generated.messages(300))
    with in_process(tmp_path, unsure_below=1) as server:
        server.learn(*lessons, {"id": "close", "text": "can you"})
        server.learn(*[{"text": text} for text in unlike_texts(3 * unsure.KEPT)])
        status = server.status(kind="close")
        assert [row["id"] for row in status["unsure"]] == ["close"]
        assert status["unsure_kinds"] == {"close": 1, "unfamiliar": unsure.KEPT}
        assert {row["kind"] for row in server.status()["unsure"]} == {"unfamiliar"}
