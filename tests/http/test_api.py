import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_nb import TextClassifier
from stream_nb.http.batching import Batcher
from stream_nb.http.intake import MAX_MESSAGES
from stream_nb.messages import MAX_CLASSES
from stream_nb.sources import generated
from stream_nb.text.signs import signs_of
from tests.fuzzing import depths_around_the_limit, nested
from tests.http.servers import LESSONS, in_process, metrics
from tests.vectors import MODEL


def test_predictions_are_the_librarys_and_change_nothing(server, tmp_path):
    twin = TextClassifier()
    twin.learn_many([m["text"] for m in LESSONS], [m["label"] for m in LESSONS])
    before, message = server.model.digest(), {"id": 7, "text": "a zebra prize", "label": "ham"}
    first, second = (server.http.post("/predict", json=message).json() for _ in range(2))
    assert first == second
    assert (first["id"], first["label"]) == (7, "spam")
    assert first["proba"] == pytest.approx(twin.predict_proba_one(message["text"]))
    assert server.model.digest() == before
    assert "zebra" not in server.http.get("/status").text
    assert not any(b"zebra" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_an_array_is_answered_in_order_with_errors_in_place(server):
    array = [{"text": "prize"}, 5, {"id": "s1", "label": "ham"}, {"text": "team lunch"}, {}]
    response = server.http.post("/predict", json=array)
    assert response.status_code == 207
    assert [one.get("label") for one in response.json()] == ["spam", None, None, "ham", None]
    assert [one.get("offset") for one in response.json()] == [0, None, None, 3, None]
    assert "/learn" in response.json()[2]["error"]
    assert server.http.post("/predict", json=[]).json() == []
    assert server.http.post("/predict", json=array[:1]).status_code == 200


@pytest.mark.parametrize("path", ["/predict", "/learn", "/explain"])
def test_bad_bodies_get_a_reason(server, path):
    bodies = [b"", b"{", b"[{}", b"{}", b"null", b'{"text": 5}', b'{"text": "\xff"}', b"[" * 10**5]
    for body in bodies:
        response = server.http.post(path, content=body)
        assert response.status_code == 400, body
        assert response.json()["error"]
    assert server.model.class_counts == {"spam": 2, "ham": 2}


def test_too_long_an_array_is_refused_whole(server):
    array = [{"text": "x", "label": "ham"}] * (MAX_MESSAGES + 1)
    assert server.http.post("/learn", json=array).status_code == 413
    assert server.http.post("/learn", json=array[1:]).status_code == 200
    assert server.model.class_counts["ham"] == 2 + MAX_MESSAGES


def test_each_receipt_says_what_happened(server):
    def statuses(*messages):
        return [one["status"] for one in server.http.post("/learn", json=messages).json()]

    before = server.model.digest()
    assert statuses({"id": "a", "text": "hello"}) == ["unlabelled"]
    assert statuses({"id": "a", "label": "spam"}, {"id": "a", "label": "ham"}) == ["learned"] * 2
    assert server.model.class_counts == {"spam": 2, "ham": 3}
    assert statuses({"id": "a", "label": None}) == ["unlearned"]
    assert statuses({"id": "b", "label": "ham"}, {"id": "b", "label": "spam"}) == ["waiting"] * 2
    assert server.model.digest() == before
    statuses({"id": "b", "text": "here at last"})
    assert server.model.class_counts == {"spam": 3, "ham": 2}


def test_a_text_is_predicted_before_it_is_learned(server):
    message = {"id": "a", "text": "free prize", "label": "ham"}
    said = server.http.post("/predict", json=message).json()
    receipt = server.http.post("/learn", json=message).json()
    assert (receipt["status"], receipt["proba"]) == ("learned", said["proba"])


def test_a_bad_message_loses_no_other_and_reaches_no_log(capfd, tmp_path):
    array = [
        {"text": "one", "label": "ham"},
        {"text": "zebra", "label": []},
        {"text": "zebra", "label": "other"},
        {"text": "two", "label": "ham"},
        {"id": "x", "text": "three"},
        {"id": "x", "label": "other"},
    ]
    with in_process(tmp_path) as server:
        server.http.post("/learn", json=[{"text": "", "label": n} for n in range(MAX_CLASSES - 1)])
        response = server.http.post("/learn", json=array)
        assert response.status_code == 207
        assert [i for i, one in enumerate(response.json()) if "error" in one] == [1, 2, 5]
        assert server.model.class_counts["ham"] == 2
        counts = metrics(server.http)
        assert (counts["errors_total:bad_field"], counts["errors_total:class_refused"]) == (1, 2)
    assert capfd.readouterr().err.count('"value":""') == 2


def test_messages_without_ids_never_relabel_each_other(tmp_path):
    ids = set()
    for _ in range(2):
        with in_process(tmp_path) as server:
            for _ in range(2):
                receipt = server.http.post("/learn", json={"text": "same", "label": "ham"})
                ids.add(receipt.json()["id"])
            assert server.model.class_counts == {"ham": len(ids)}
    assert len(ids) == 4


def test_named_fields(tmp_path):
    with in_process(tmp_path, text_field=["mail.body"], label_field="kind") as server:
        server.http.post("/learn", json={"mail": {"body": "hello"}, "kind": "ham"})
        assert server.model.class_counts == {"ham": 1}
        assert "mail.body" in server.http.get("/openapi.json").text


def test_an_explanation_adds_up(server):
    found = server.http.post("/explain", json={"text": "free prize lunch"}).json()["explanation"]
    assert found["words"]["prize"] > 0 > found["words"]["lunch"]
    total = found["base"] + sum(found["words"].values()) + found["rest"]
    assert total == pytest.approx(found["log_odds"])


def test_concurrent_requests_get_their_own_answers(server):
    def ask(message):
        path = "/learn" if message["label"] == "ham" else "/predict"
        return server.http.post(path, json=message).json()["id"]

    messages = list(generated.messages(200))
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, messages)) == [message["id"] for message in messages]
    assert server.model.class_counts["ham"] == 2 + sum(m["label"] == "ham" for m in messages)


def test_a_busy_engine_holds_up_predictions_and_nothing_else(server):
    server.http.post("/predict", json={"text": "warm"})
    with ThreadPoolExecutor(1) as pool:
        with server.stats.engine.lock:
            asked = pool.submit(server.http.post, "/predict", json={"text": "prize"})
            for path in ["/healthz", "/metrics", "/status"] * 5:
                assert server.http.get(path).status_code == 200
            assert not asked.done()
        assert asked.result().json()["label"] == "spam"


def test_alive_is_not_ready(server):
    assert server.http.get("/readyz").status_code == 200
    server.stats.engine, server.stats.ready = None, False
    statuses = [server.http.get(path).status_code for path in ("/healthz", "/readyz", "/status")]
    assert statuses == [200, 503, 200]
    for path in ("/predict", "/explain"):
        assert server.http.post(path, json={"text": "x"}).status_code == 503


def test_the_requests_of_one_turn_share_a_call():
    calls = []

    async def work(requests):
        calls.append(requests)
        if requests == [[b"bad"]]:
            raise OSError
        return [value.upper() for values in requests for value in values]

    async def ask():
        batcher = Batcher(work)
        with pytest.raises(OSError):  # noqa: PT011
            await batcher.submit([b"bad"])
        return await asyncio.gather(batcher.submit([b"a", b"b"]), batcher.submit([b"c"]))

    assert asyncio.run(ask()) == [[b"A", b"B"], [b"C"]]
    assert len(calls) == 2


@pytest.mark.parametrize("path", ["/predict", "/learn", "/explain"])
def test_a_field_of_any_depth_is_copied_over_http_or_is_an_error(path, tmp_path):
    bodies = [nested("copied", depth) for depth in [300, *depths_around_the_limit()]]
    with in_process(tmp_path, copy_field=["copied"], http_max_bytes=1 << 22) as server:
        server.learn(*LESSONS)
        statuses = [server.http.post(path, content=body).status_code for body in bodies]
    assert statuses == sorted(statuses)
    assert {*statuses} == {200, 400}


def test_only_learn_learns_on_trust_and_a_label_replaces_that_exactly(tmp_path):
    message = {"id": "a", "text": "a free prize is yours to claim now"}  # It is no mere copy.
    with in_process(tmp_path / "twin") as twin:
        twin.learn(*LESSONS, *generated.messages(400), message, {"id": "a", "label": "ham"})
    with in_process(tmp_path, autolearn=True) as server:
        server.learn(*LESSONS, *generated.messages(400))
        before = server.model.digest()
        for path in ("/predict", "/explain"):
            assert server.http.post(path, json=message).json()["label"] == "spam"
        assert server.model.digest() == before

        (receipt,) = server.learn(message)
        assert (receipt["status"], receipt["autolearned"]) == ("unlabelled", True)
        assert metrics(server.http)["model_autolearned:spam"] == 1
        assert server.learn({"id": "a", "label": "ham"}) == [{"id": "a", "status": "learned"}]
        readings = metrics(server.http)
        assert (readings["model_autolearned:spam"], readings["complaints_total:spam"] > 0) == (
            0,
            True,
        )
        assert server.model.digest() == twin.model.digest()


def test_feature_fields_and_tenants_go_through_every_route(tmp_path):
    fields = {"feature_field": ["from.domain"], "tenant_field": "user"}
    lessons = [
        {"text": text, "from": {"domain": domain}, "user": user, "label": label}
        for text, domain, user, label in [
            ("hello", "good.example", "ann", "ham"),
            ("hello", "bad.example", "ann", "spam"),
            ("newsletter", None, "ann", "ham"),
            ("newsletter", None, "bob", "spam"),
        ]
    ]
    with in_process(tmp_path, **fields) as server:
        server.learn(*lessons * 20)
    with in_process(tmp_path) as server:  # The stored model names its fields.
        verdicts = [reply["label"] for reply in server.http.post("/predict", json=lessons).json()]
        assert verdicts == [lesson["label"] for lesson in lessons]
        assert "bad.example" in server.http.post("/explain", json=lessons[1]).text
        schemas = server.http.get("/openapi.json").text
        assert all(f'"{name}"' in schemas for name in ("from.domain", "user"))
        bad = server.http.post("/learn", json={"text": "x", "from": {"domain": {}}})
        assert (bad.status_code, "from.domain" in bad.json()["error"]) == (400, True)

        server.learn({"id": "m", "text": "okapi", "user": "ann"})
        assert server.learn({"id": "m", "label": "spam", "user": "bob"})[0]["status"] == "waiting"
        assert server.learn({"id": "m", "label": "ham", "user": "ann"})[0]["status"] == "learned"
        assert server.model.class_counts == {"ham": 41, "spam": 40}


def test_the_probes_answer_while_a_text_is_embedded(tmp_path, monkeypatch):
    started, may_end = threading.Event(), threading.Event()

    def signs(text):
        started.set()
        may_end.wait(60)
        return signs_of(embedder.vector(text))

    with in_process(tmp_path, embedding=MODEL) as server, ThreadPoolExecutor() as threads:
        server.learn(*LESSONS)
        server.http.post("/predict", json={"text": "the first call may compile"})
        embedder = server.stats.engine.model.embedder()
        monkeypatch.setattr(embedder, "signs", signs)
        reply = threads.submit(server.http.post, "/predict", json={"text": "a prize"})
        try:
            assert started.wait(60)
            assert server.http.get("/healthz", timeout=10).json() == {"alive": True}
        finally:
            may_end.set()
        assert reply.result().json()["label"] == "spam"
