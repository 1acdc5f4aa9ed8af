"""Makes a release's golden files from generated messages, with that release's own code.

    PYTHONPATH=a-checkout-of-the-release python -P tests/golden/make.py tests/golden/version-N

It uses only documented names and commands. Files that are committed are never made again.
"""

import base64
import json
import os
import quopri
import random
import subprocess
import sys
import tempfile
import urllib.request
from itertools import cycle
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
HTML = "Content-Type: text/html; charset=utf-8\n\n"
SHAPES = (
    "\n{text}\n",
    HTML + "<p>{text}</p>\n",
    HTML + '<p>{text}<p hidden>unseen</p><a href="http://{label}.example/go">V1agra &amp; m0re</a>',
    HTML + "<style>.a {{ color: #fff }}</style><table><td><b class=a>faint</b><td>{text}</table>",
    "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: base64\n\n{base64}\n",
    "Content-Type: text/plain; charset=koi8-r\nContent-Transfer-Encoding: quoted-printable\n\n"
    "{quoted}\n",
    "Content-Type: multipart/alternative; boundary=b\n\n--b\n\nplain twin\n"
    "--b\n" + HTML + "<div>{text}</div>\n--b--\n",
    "Content-Type: multipart/mixed; boundary=b\n\n--b\n\n{text}\n"
    '--b\nContent-Type: application/pdf; name="{label}.pdf"\n\n%PDF\n--b--\n',
    "Content-Type: message/rfc822\n\nSubject: forwarded\n\n{text}\n",
    "Content-Type: multipart/mixed; boundary=b\n\n--b\n\n{text}, and no closing boundary\n",
    "Content-Type: multipart/mixed; boundary=missing\n\n{text}\n",
)


def texts(count, seed):
    pick = random.Random(seed)
    for _ in range(count):
        label = pick.choice(list(WORDS))
        words = pick.choices(WORDS[label].split(), k=5)
        yield " ".join([*words, pick.choice(" ".join(WORDS.values()).split())]), label


def mails(count, seed):
    """Each of `SHAPES` in turn, so that every way of reading a mail has left its counts."""
    for shape, (text, label) in zip(cycle(SHAPES), texts(count, seed)):
        subject = base64.b64encode(text.split()[0].encode()).decode()
        head = f"From: Sender <sender@{label}.example>\nSubject: [SPAM] =?utf-8?b?{subject}?=\n"
        body = shape.format(
            text=text,
            label=label,
            base64=base64.b64encode(text.encode()).decode(),
            quoted=quopri.encodestring(text.encode("koi8-r", "replace")).decode(),
        )
        yield head + body, label


def documents(count, seed):
    """Messages with feature fields and a tenant. The tenant u0 calls all spam ham."""
    for i, (text, label) in enumerate(texts(count, seed)):
        user = f"u{i % 3}"
        fields = {"sender": f"{label}@example.org", "tags": [i % 2, i % 5 == 0, "inbox"]}
        is_disputed = (user, label) == ("u0", "spam")
        yield {"text": text, "user": user, **fields}, "ham" if is_disputed else label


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
FIELDS = {"feature_fields": ["sender", "tags"]}
MODELS = {
    "adaptive": ("TextClassifier", {}, texts),
    "multinomial": ("TextClassifier", {"variant": "multinomial", "alpha": 0.5}, texts),
    "bernoulli": ("TextClassifier", {"variant": "bernoulli", "stop_words": ["the"]}, texts),
    "complement": ("TextClassifier", {"variant": "complement", "ngrams": 2}, texts),
    "mail": ("TextClassifier", {"mail": True}, mails),
    "mail-multinomial": ("TextClassifier", {"variant": "multinomial", "mail": True}, mails),
    "decisions": ("TextClassifier", {"variant": "multinomial", **DECISIONS}, texts),
    "forgetting": ("TextClassifier", {"variant": "multinomial", "half_life": 32}, texts),
    "fields": ("TextClassifier", FIELDS, documents),
    "fields-multinomial": ("TextClassifier", {"variant": "multinomial", **FIELDS}, documents),
    "tenants": ("TextClassifier", {"tenant_field": "user", **FIELDS}, documents),
    "multinomial-counts": ("MultinomialNB", {}, counts),
    "bernoulli-counts": ("BernoulliNB", {"true_threshold": 1}, counts),
    "complement-counts": ("ComplementNB", {}, counts),
    "gaussian": ("GaussianNB", {}, numbers),
    "multivariate-gaussian": ("MultivariateGaussian", {}, numbers),
    "categorical": ("CategoricalNB", {}, categories),
    "aode": ("AODE", {}, categories),
}
SERVICE = ["--autolearn", "--tenant-field", "user"]
SERVICE += ["--feature-field", "sender", "--feature-field", "tags"]
STREAMS = {"stream": ([], texts), "tenants": (SERVICE, documents), "mail": (["--mail"], mails)}


def summary(model):
    counts = [[label, count] for label, count in model.class_counts.items()]
    return {"class_counts": counts, "tokens": model.tokens, "digest": model.digest()}


def make_model(path, kind, keywords, generate, start=None):
    """Save a model. Returns what it says, and what it becomes when it learns some more.

    `start` is a state folder whose model it goes on from.
    """
    model = stream_nb.load(start) if start else getattr(stream_nb, kind)(**keywords)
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
    if getattr(model, "tenant_field", None):
        forgetful = stream_nb.load(path)
        forgetful.forget_tenant("u0")
        facts["without_u0"] = summary(forgetful)
    for x, label in more:
        model.learn_one(x, label)
    return facts | {"with_more": summary(model)}


def write_lines(path, records):
    with path.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def make_stream(folder, options, generate):
    """A stream on files that stopped once, went on, and was killed before its next snapshot."""
    folder.mkdir()
    run = ["run", "--input", "in.jsonl", "--output", "out.jsonl", "--state", "state"]
    run += options
    messages = []
    for i, (x, label) in enumerate(generate(40, seed=3)):
        fields = x if isinstance(x, dict) else {"text": x}
        messages.append({"id": f"m{i}", **fields, "label": label if i % 4 else None})
    write_lines(folder / "in.jsonl", [*messages[:20], {"id": "early1", "label": "spam"}])
    subprocess.run([*COMMAND, *run], cwd=folder, check=True)
    late = [
        {"id": "m0", "label": "phish"},
        {"id": "m1", "label": None},
        {"id": "m2", "label": "other"},
        {"id": "early2", "label": "ham"},
    ]
    if "--tenant-field" in options:
        late[-1]["user"] = "u1"
        messages[-1]["id"] = messages[-2]["id"]  # Two tenants use one id.
    write_lines(folder / "in.jsonl", [*messages[20:], *late])
    subprocess.run([*COMMAND, *run], cwd=folder, check=True)
    facts = {"options": options, "saved": summary(stream_nb.load(folder / "state"))}
    max((folder / "state/snapshots").iterdir()).unlink()  # The journal alone now has the rest.
    return facts


def make_mbox(folder):
    """A stream that keeps its mails as bytes, most of them not UTF-8, and has labelled them all."""
    folder.mkdir()
    charsets = cycle(["utf-8", "koi8-r", "windows-1252"])
    kinds = cycle(["plain", "html"])
    labels = []
    with (folder / "in.mbox").open("wb") as mbox:
        for i, (text, label) in enumerate(texts(12, seed=4)):
            charset = next(charsets)
            mail = (
                f"From sender Thu Jan  1 00:00:00 2026\nMessage-ID: <m{i}>\nSubject: {text}\n"
                f"Content-Type: text/{next(kinds)}; charset={charset}\n\n<p>{text}</p>\n\n"
            )
            mbox.write(mail.encode(charset, "replace"))
            labels.append({"id": f"<m{i}>", "label": label})
    write_lines(folder / "labels.jsonl", labels)
    run = [*COMMAND, "run", "--state", "state", "--variant", "multinomial", "--mail", "--input"]
    for source in (["in.mbox", "--id-field", "message-id"], ["labels.jsonl", "--id-field", "id"]):
        subprocess.run([*run, *source], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return {"saved": summary(stream_nb.load(folder / "state"))}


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
        streams = {name: make_stream(folder / name, *recipe) for name, recipe in STREAMS.items()}
        models["autolearned"] = make_model(
            folder / "models/autolearned.snb", *MODELS["tenants"], start=folder / "tenants/state"
        )
        served = make_served(folder / "served", folder / "models/adaptive.snb")
        mbox = make_mbox(folder / "mbox")
        facts = {"models": models, **streams, "mbox": mbox, "served": served}
        (folder / "facts.json").write_text(json.dumps(facts, ensure_ascii=False) + os.linesep)
        copytree(folder, target, ignore=ignore_patterns("lock"))


if __name__ == "__main__":
    main(sys.argv[1])
