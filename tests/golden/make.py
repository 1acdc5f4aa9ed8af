"""Makes a release's golden files from generated messages, with that release's own code.

    PYTHONPATH=a-checkout-of-the-release python -P tests/golden/make.py tests/golden/NAME

It uses only documented names and commands. Files that are committed are never made again.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from shutil import copytree, ignore_patterns
from time import sleep

import stream_nb

COMMAND = [sys.executable, "-P", "-m", "stream_nb"]
WORDS = {
    "ham": "lunch meeting agenda thanks tomorrow Report notes call the at 10:30 café",
    "spam": "prize WIN free claim cash urgent £500 http://win.example/now call the at",
    "phish": "verify account password bank locked login urgent the at пароль",
}


def texts(count, seed):
    pick = random.Random(seed)
    for _ in range(count):
        label = pick.choice(list(WORDS))
        words = pick.choices(WORDS[label].split(), k=5)
        yield " ".join([*words, pick.choice(" ".join(WORDS.values()).split())]), label


def mails(count, seed):
    for text, label in texts(count, seed):
        head = f"From: sender@{label}.example\nSubject: {text.split()[0]}\n"
        yield f"{head}Content-Type: text/html; charset=utf-8\n\n<p>{text}</p>\n", label


def counts(count, seed):
    for text, label in texts(count, seed):
        yield {word: text.split().count(word) for word in text.split()}, label


def numbers(count, seed):
    pick = random.Random(seed)
    for _ in range(count):
        label = pick.randrange(3)
        yield {name: round(pick.gauss(label, 1), 2) for name in ("x", "y", "z")}, label


def categories(count, seed):
    for row, label in numbers(count, seed):
        yield {name: f"level {round(value)}" for name, value in row.items()}, label


DECISIONS = {"threshold": {"spam": 99}, "unsure_below": 0.6, "loss": {"ham": {"phish": 5}}}
MODELS = {
    "adaptive": ("TextClassifier", {}, texts),
    "multinomial": ("TextClassifier", {"variant": "multinomial", "alpha": 0.5}, texts),
    "bernoulli": ("TextClassifier", {"variant": "bernoulli", "stop_words": ["the"]}, texts),
    "complement": ("TextClassifier", {"variant": "complement", "ngrams": 2}, texts),
    "mail": ("TextClassifier", {"mail": True}, mails),
    "mail-multinomial": ("TextClassifier", {"variant": "multinomial", "mail": True}, mails),
    "decisions": ("TextClassifier", {"variant": "multinomial", **DECISIONS}, texts),
    "multinomial-counts": ("MultinomialNB", {}, counts),
    "bernoulli-counts": ("BernoulliNB", {"true_threshold": 1}, counts),
    "complement-counts": ("ComplementNB", {}, counts),
    "gaussian": ("GaussianNB", {}, numbers),
    "multivariate-gaussian": ("MultivariateGaussian", {}, numbers),
    "categorical": ("CategoricalNB", {}, categories),
    "aode": ("AODE", {}, categories),
}


def summary(model):
    counts = [[label, count] for label, count in model.class_counts.items()]
    return {"class_counts": counts, "tokens": model.tokens, "digest": model.digest()}


def make_model(path, kind, keywords, generate):
    """Save a model. Returns what it says, and what it becomes when it learns some more."""
    model = getattr(stream_nb, kind)(**keywords)
    lessons = list(generate(60, seed=1))
    weights = [model.learn_one(x, label) for x, label in lessons]
    stream_nb.save(model, path)
    facts = {"kind": kind, "keywords": keywords, "saved": summary(model)}
    more = list(generate(6, seed=2))
    facts["more"] = more
    facts["proba"] = [list(model.predict_proba_one(x).values()) for x, _ in more]
    facts["verdicts"] = [model.decide_one(x) for x, _ in more]
    if kind == "TextClassifier":
        facts["first"] = [*lessons[0], weights[0]]
        unlearned = stream_nb.load(path)
        unlearned.unlearn_one(*facts["first"])
        facts["without_first"] = summary(unlearned)
    for x, label in more:
        model.learn_one(x, label)
    return facts | {"with_more": summary(model)}


def write_lines(path, records):
    with path.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def make_stream(folder):
    """A stream on files that stopped once, went on, and was killed before its next snapshot."""
    folder.mkdir()
    run = ["run", "--input", "in.jsonl", "--output", "out.jsonl", "--state", "state"]
    messages = [
        {"id": f"m{i}", "text": text, "label": label if i % 4 else None}
        for i, (text, label) in enumerate(texts(40, seed=3))
    ]
    write_lines(folder / "in.jsonl", [*messages[:20], {"id": "early1", "label": "spam"}])
    subprocess.run([*COMMAND, *run], cwd=folder, check=True)
    late = [
        {"id": "m0", "label": "phish"},
        {"id": "m1", "label": None},
        {"id": "m2", "label": "other"},
        {"id": "early2", "label": "ham"},
    ]
    write_lines(folder / "in.jsonl", [*messages[20:], *late])
    subprocess.run([*COMMAND, *run], cwd=folder, check=True)
    facts = {"saved": summary(stream_nb.load(folder / "state"))}
    max((folder / "state/snapshots").iterdir()).unlink()  # The journal alone now has the rest.
    return facts


def make_served(folder, model):
    """The folder that `serve` keeps beside its model, with one message that it was taught."""
    folder.mkdir()
    (folder / "model.snb").write_bytes(model.read_bytes())
    serve = [*COMMAND, "serve", "--model", "model.snb", "--http", "127.0.0.1:18471"]
    lesson = json.dumps({"id": "s1", "text": "claim the prize", "label": "spam"}).encode()
    request = urllib.request.Request(
        "http://127.0.0.1:18471/learn", lesson, {"Content-Type": "application/json"}
    )
    with subprocess.Popen(serve, cwd=folder) as server:
        while server.poll() is None:
            try:
                urllib.request.urlopen(request).close()
                break
            except OSError:
                sleep(0.5)
        server.terminate()
    return {"saved": summary(stream_nb.load(folder / "model.snb.state"))}


def main(target):
    with tempfile.TemporaryDirectory(prefix="golden") as scratch:
        folder = Path(scratch)
        (folder / "models").mkdir()
        models = {
            name: make_model(folder / f"models/{name}.snb", *recipe)
            for name, recipe in MODELS.items()
        }
        facts = {
            "models": models,
            "stream": make_stream(folder / "stream"),
            "served": make_served(folder / "served", folder / "models/adaptive.snb"),
        }
        (folder / "facts.json").write_text(json.dumps(facts, ensure_ascii=False) + os.linesep)
        copytree(folder, target, ignore=ignore_patterns("lock"))


if __name__ == "__main__":
    main(sys.argv[1])
