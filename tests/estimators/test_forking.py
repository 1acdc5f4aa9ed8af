"""A fork, whatever other threads are doing with models."""

import os
import pickle
import signal
import threading

import pytest

from stream_nb import CategoricalNB, MultinomialNB, TextClassifier
from tests.caps import isolated

BATCH = 200
KINDS = {
    "text": (TextClassifier, lambda i: f"word{i} and more"),
    "mail": (lambda: TextClassifier(mail=True), lambda i: f"Subject: hi\n\nword{i}"),
    "counts": (MultinomialNB, lambda i: {f"word{i}": 1}),
    "rows": (CategoricalNB, lambda i: {"word": i}),
}


def status_of_child(work):
    """Run `work` in a forked child, which fails if it returns something false, or hangs."""
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    try:
        signal.alarm(60)
        os._exit(0 if work() else 1)
    finally:
        os._exit(2)


def fork_while_learning(kind):
    make, sample = KINDS[kind]
    model = make()
    xs = list(map(sample, range(BATCH)))
    labels = ["a", "b"] * (BATCH // 2)
    model.learn_many(xs, labels)
    stop = threading.Event()

    def learn():
        while not stop.wait(0.0001):
            model.learn_many(xs, labels)
            make()

    def in_child():
        is_whole = sum(model.class_counts.values()) % BATCH == 0
        model.learn_many([sample(-1)] * 500, ["child"] * 500)
        other_thread = threading.Thread(target=model.predict_one, args=[xs[0]])
        other_thread.start()
        other_thread.join()
        return is_whole and pickle.loads(pickle.dumps(model)).predict_one(sample(-1)) == "child"

    learner = threading.Thread(target=learn)
    learner.start()
    statuses = [status_of_child(in_child) for _ in range(8)]
    stop.set()
    learner.join()
    alone = make()
    for _ in range(sum(model.class_counts.values()) // BATCH):
        alone.learn_many(xs, labels)
    return statuses, model.digest() == alone.digest()


def fork_while_one_model_feeds_another():
    """The thread holds the lock of `student`, and asks for that of `teacher` during the fork."""
    teacher, student = TextClassifier(), TextClassifier()
    has_begun, is_forking = threading.Event(), threading.Event()
    os.register_at_fork(before=is_forking.set)

    def texts():
        has_begun.set()
        is_forking.wait()
        yield str(teacher.predict_one("hello"))
        yield str(TextClassifier().classes)

    threading.Thread(target=student.learn_many, args=[texts(), ["a", "b"]]).start()
    has_begun.wait()
    return status_of_child(lambda: student.classes == ["a", "b"])


def fork_a_large_model():
    model = MultinomialNB()
    model.learn_one(dict.fromkeys(range(400_000), 1), "a")
    digest = model.digest()
    status = status_of_child(lambda: not model.learn_one(dict.fromkeys(range(900_000), 1), "a"))
    return status, model.digest() == digest


def all_forks():
    results = {kind: fork_while_learning(kind) for kind in KINDS}
    return results | {"nested": fork_while_one_model_feeds_another(), "large": fork_a_large_model()}


@pytest.fixture(scope="module")
def forks():
    return isolated(all_forks)


@pytest.mark.parametrize("kind", KINDS)
def test_a_child_gets_a_whole_model_and_leaves_its_parents_alone(forks, kind):
    assert forks[kind] == ([0] * 8, True)


def test_a_fork_lets_a_thread_that_needs_two_models_finish(forks):
    assert forks["nested"] == 0


def test_a_large_table_is_not_shared_with_a_child(forks):
    assert forks["large"] == (0, True)
