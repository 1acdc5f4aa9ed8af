import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.models.decision import Decider
from stream_nb.settings import DecisionSettings

TWO = ["ham", "spam"]
THREE = ["ham", "spam", "phish"]


def decide(classes, rows, known=None, **settings):
    winners, unsure = Decider(DecisionSettings(**settings)).decide(classes, np.array(rows), known)
    assert (winners.dtype, unsure.dtype) == (np.int64, np.bool_)
    return winners.tolist(), unsure.tolist()


def test_the_likeliest_class_wins_and_a_tie_goes_to_the_first():
    assert decide(TWO, [[0.5, 0.5], [0.1, 0.9], [0.2, 0.8]]) == ([0, 1, 1], [True, False, True])


@pytest.mark.parametrize("settings", [{}, {"threshold": {"spam": 2}}, {"unsure_below": 0}])
def test_nothing_is_said_before_two_classes_are_known(settings):
    assert decide([], [[]], **settings) == ([-1], [True])
    assert decide(["spam"], [[1.0]], **settings) == ([-1], [True])
    rows = [[0.0, 0.0], [1.0, 0.0], [1.0, 0.0]]
    assert decide(TWO, rows, np.arange(3), **settings) == ([-1, -1, 0], [True, True, False])


@given(st.integers(0, 2**32))
def test_the_winner_has_the_least_expected_loss(seed):
    random = np.random.default_rng(seed)
    proba, matrix = random.dirichlet([1, 1, 1], 20), random.uniform(0, 9, (3, 3))
    loss = {true: dict(zip(THREE, matrix[i], strict=True)) for i, true in enumerate(THREE)}
    assert decide(THREE, proba, loss=loss)[0] == (proba @ matrix).argmin(axis=1).tolist()


def test_a_threshold_bars_its_label_below_the_ratio_and_forces_it_above():
    assert decide(TWO, [[0.11, 0.89], [0.09, 0.91]], threshold={"spam": 9})[0] == [0, 1]
    assert decide(TWO, [[0.81, 0.19], [0.79, 0.21]], threshold={"spam": 0.25})[0] == [0, 1]
    assert decide(THREE, [[0.1, 0.6, 0.3]], threshold={"spam": 9})[0] == [2]


def test_nothing_is_said_when_every_label_misses_its_threshold():
    assert decide(TWO, [[0.4, 0.6]], threshold={"ham": 2, "spam": 2}) == ([-1], [True])


def test_a_class_not_yet_learned_never_wins():
    free = {"ham": {"phish": 0}, "spam": {"phish": 0}}
    assert decide(THREE, [[0.4, 0.6, 0.0], [0.4, 0.5, 0.1]], loss=free)[0] == [1, 2]


def test_settings_name_classes_whatever_their_type_and_case():
    assert decide([False, True], [[0.2, 0.8]], threshold={" TRUE ": 9, "other": 1})[0] == [0]
    assert decide([0, 1], [[0.2, 0.8]], loss={"0": {"1": 9}})[0] == [0]


def test_a_class_that_appears_later_gets_its_setting():
    decider = Decider(DecisionSettings(threshold={"phish": 0.1}))
    assert decider.decide(TWO, np.array([[0.7, 0.3]]))[0] == [0]
    assert decider.decide(THREE, np.array([[0.5, 0.3, 0.2]]))[0] == [2]
