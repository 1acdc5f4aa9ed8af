"""A model that a release trained keeps its verdicts, although today's blend is another."""

import json
import os
import subprocess
import sys
from statistics import fmean

import pytest

from benchmarks.corpus import Corpus
from stream_nb import TextClassifier
from tests.kafka.release import NEWEST, release_source

TRAIN_AND_PREDICT = """
import json, sys
from stream_nb import TextClassifier
texts, labels, questions = json.load(sys.stdin)
model = TextClassifier()
model.learn_many(texts, labels)
model.save("model.snb")
print(json.dumps(list(model.predict_many(questions))))
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["corpora/enron1", "corpora/reuters_r8", "harder/banking77"])
def test_a_model_of_the_newest_release_keeps_its_verdicts(name, data, tmp_path):
    corpus = Corpus.read(data / f"{name}.jsonl.gz")
    learned = len(corpus) * 3 // 4
    questions = corpus.texts[learned:]
    output = subprocess.check_output(
        [sys.executable, "-c", TRAIN_AND_PREDICT],
        input=json.dumps([corpus.texts[:learned], corpus.labels[:learned], questions]).encode(),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(release_source(NEWEST))},
    )
    verdicts = TextClassifier.load(tmp_path / "model.snb").predict_many(questions)
    assert fmean(old == new for old, new in zip(json.loads(output), verdicts, strict=True)) >= 0.98
