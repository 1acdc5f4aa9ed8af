"""How much unseen spam is still caught when it is disguised."""

import random
import re
import string
from collections.abc import Callable, Sequence
from statistics import mean

from benchmarks.corpus import Corpus
from benchmarks.markdown import table
from stream_nb import TextClassifier

Disguise = Callable[[str], str]

PLAIN, FALSE_ALARMS, AFTER_HAM = "Plain", "False alarms on plain ham", "After 300 characters of ham"
CORPORA = ("sms_spam", "youtube_spam", "enron1")
"""The corpora that are disguised. The disguises are made for English."""


def _after(filler: str) -> Disguise:
    return lambda text: f"{filler} {text}"


def _each_word(change: Disguise, shortest: int = 1) -> Disguise:
    words = re.compile(f"[A-Za-z]{{{shortest},}}")
    return lambda text: words.sub(lambda match: change(match[0]), text)


def _in_pieces(separator: str, size: int) -> Disguise:
    def cut(word: str) -> str:
        return separator.join(word[i : i + size] for i in range(0, len(word), size))

    return _each_word(cut)


def _swapping(letters: str, stand_ins: str) -> Disguise:
    swaps = str.maketrans(letters + letters.upper(), stand_ins * 2)
    return lambda text: text.translate(swaps)


def _in_typeface(first: str) -> Disguise:
    return _swapping(string.ascii_lowercase, "".join(chr(ord(first) + i) for i in range(26)))


def _drawn(characters: str, size: int, count: int) -> str:
    """Generate `count` random words."""
    chance = random.Random(0)
    return " ".join("".join(chance.choices(characters, k=size)) for _ in range(count))


DISGUISES: dict[str, Disguise] = {
    "After 8,000 dots": _after("." * 8000),
    "After 8,000 random marks": _after(_drawn(string.punctuation, 4, 2000)),
    "After one word, 8,000 times": _after("zzz " * 8000),
    "After one word of 9,000 letters": _after("x" * 9000),
    "After 2,000 random words": _after(_drawn(string.ascii_lowercase, 7, 2000)),
    "`v e r i f y   n o w`": " ".join,
    "`v e r i f y n o w`": _in_pieces(" ", 1),
    "`v.e.r.i.f.y`": _in_pieces(".", 1),
    "`ve-ri-fy`": _in_pieces("-", 2),
    "`ver_ify`": _in_pieces("_", 3),
    "`v3r1fy`": _swapping("aeiost", "431057"),
    "`c@$h`": _swapping("as", "@$"),
    "`vérîfy`": _swapping("aeiou", "àéîøü"),
    "`ᴠᴇʀɪꜰʏ`": _swapping(string.ascii_lowercase, "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ"),
    "`🆅🅴🆁🅸🅵🆈`": _in_typeface("🅰"),
    "`🅥🅔🅡🅘🅕🅨`": _in_typeface("🅐"),
}


def caught(corpus: Corpus, seed: int = 0) -> dict[str, float]:
    """Train on a shuffled three quarters, and give the percentage of the rest called spam."""
    chance = random.Random(seed)
    rows = chance.sample(list(corpus), len(corpus))
    taught = rows[: len(rows) * 3 // 4]
    model = TextClassifier()
    model.learn_many([text for text, _ in taught], [label for _, label in taught])
    spam = [text for text, label in rows[len(taught) :] if label == "spam"]
    ham = [text for text, label in rows[len(taught) :] if label != "spam"]
    trials = {FALSE_ALARMS: ham, PLAIN: spam}
    trials |= {name: list(map(disguise, spam)) for name, disguise in DISGUISES.items()}
    trials[AFTER_HAM] = [f"{' '.join(chance.sample(ham, 30))[:300]} {text}" for text in spam]
    return {
        name: 100 * list(model.predict_many(texts)).count("spam") / len(texts)
        for name, texts in trials.items()
    }


def report(corpora: Sequence[Corpus], seeds: int = 3) -> None:
    """Print the table, for those of the corpora that the disguises suit."""
    runs = {
        corpus.name: [caught(corpus, seed) for seed in range(seeds)]
        for corpus in corpora
        if corpus.name in CORPORA
    }
    rows = (
        [name, *(mean(run[name] for run in of_corpus) for of_corpus in runs.values())]
        for name in (FALSE_ALARMS, PLAIN, *DISGUISES, AFTER_HAM)
    )
    if runs:
        table("Unseen spam caught, %", ["Disguise", *runs], rows)
