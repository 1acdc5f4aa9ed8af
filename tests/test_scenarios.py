"""The quick form of benchmarks.scenarios: each curve holds at its ends and in its middle."""

import functools
from statistics import mean

import pytest

from benchmarks.corpus import read_folder
from benchmarks.scenarios.catalogue import SCENARIOS, measure
from benchmarks.scenarios.ground import Ground

SHORT_AND_LONG = ("sms_spam", "enron1")


@pytest.fixture(scope="module")
def points(data):
    """Gives the points of a scenario on a corpus."""
    corpora = {one.name: one for name in ("corpora", "harder") for one in read_folder(data / name)}
    lenders = [corpus for corpus in corpora.values() if "ham" in corpus.classes]
    ground = functools.cache(lambda name: Ground(corpora[name], 0, lenders))
    return lambda scenario, name, doses: measure(SCENARIOS[scenario], [ground(name)], doses)


@pytest.mark.parametrize(
    ("scenario", "names", "doses"),
    [
        ("false-reports", ("sms_spam", "enron1", "enron2"), (10, 100, 300, 1000)),
        ("true-reports", ("sms_spam", "enron1", "enron2", "youtube_spam"), (0,)),
        ("only-complaints", ("zh_sms",), (50,)),
        ("undone-label", ("sms_spam",), (30, 300, 3000)),
        ("labelled-flood", ("sms_spam",), (300, 30_000)),
        ("labelled-flood", ("enron1",), (10_000,)),
        ("unlabelled-flood", SHORT_AND_LONG, (10_000,)),
        ("missed-campaign", SHORT_AND_LONG, (50, 5000)),
        ("unfamiliar", ("sms_spam", "enron1", "youtube_spam"), (30_000,)),
        ("sorted-labels", ("banking77",), (5,)),
        ("poisoning", SHORT_AND_LONG, (100, 10_000)),
        ("good-name", SHORT_AND_LONG, (20, 2000)),
        ("rogue-tenant", ("enron2",), (400,)),
        ("blocked-template", SHORT_AND_LONG, (1, 100)),
        ("corroborated", SHORT_AND_LONG, (10,)),
    ],
)
def test_no_point_is_past_its_limit(points, scenario, names, doses):
    for name in names:
        measured = points(scenario, name, doses)
        assert measured
        assert [point for point in measured if point.figure > point.limit] == [], name


def test_padded_spam_is_caught_and_padded_ham_is_not(points):
    names = ("sms_spam", "youtube_spam", "enron1", "enron2", "zh_sms")
    measured = [point for name in names for point in points("hidden-spam", name, (100,))]
    missed = [p.figure for p in measured if p.curve in ("spam, prose before", "spam, prose after")]
    assert len(missed) == 10
    assert mean(missed) <= 20
    assert mean(point.figure for point in measured if point.curve.startswith("ham")) <= 2


def test_headers_that_many_mails_share_do_not_make_false_reports_one_campaign(points):
    """Some of this corpus's ham is one template, which its reports rightly turn."""
    measured = points("false-reports", "spamassassin", (1000,))
    figures = {point.curve: point.figure for point in measured}
    assert figures["ham as spam, in a run"] <= 15
    assert figures["spam as ham, in a run"] <= 5
