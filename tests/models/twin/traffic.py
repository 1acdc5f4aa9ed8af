"""A generated stream that takes the adaptive model down every branch."""

import random
from itertools import product
from typing import NamedTuple

from stream_nb.models.counting import tuning
from stream_nb.models.counting.arrays import AUTOLEARN, LEARN, PREDICT, UNLEARN


class Event(NamedTuple):
    action: int
    message: dict
    label: str | None = None
    undoes: int = -1


class Traffic:
    """Its `events` come in episodes. The first two classes are ham and spam."""

    def __init__(self, classes, is_sorted):
        self.classes = classes
        self.pick = random.Random(0)
        self.events = []
        if is_sorted:
            self.sorted_start()
        else:
            self.ordinary(8)
            self.unlabelled(40)
        self.ordinary(60 * len(classes))
        self.copies()
        self.false_reports()
        self.ordinary(60)
        self.dissent()
        self.slip()
        self.padding()
        self.dissent_for_a_grown_class()
        self.strangers()
        self.unlabelled(60)
        self.retractions()
        self.ordinary(20)

    def text(self, label, length=6, purity=0.6):
        """Words of a class, among words that all classes share."""
        own = self.pick.choices([True, False], [purity, 1 - purity], k=length)
        stems = [label if is_own else "Any" for is_own in own]
        return " ".join(f"{stem}{int(self.pick.paretovariate(0.5)) % 500:x}" for stem in stems)

    def send(self, text, label=None, action=PREDICT, **more):
        action |= LEARN if label else 0
        self.events.append(Event(action, {"text": text, **more}, label))

    def undo(self, place):
        event = self.events[place]
        action = UNLEARN | event.action & AUTOLEARN
        self.events.append(Event(action, event.message, undoes=place % len(self.events)))

    def sorted_start(self):
        for _ in range(tuning.RUN + 2):
            self.send(self.text("ham"), "ham")
        self.send(self.text("spam", purity=1), "spam", user="ann")
        self.send(self.text("ham", purity=1), "spam", user="bob")

    def ordinary(self, count):
        for _ in range(count):
            label = self.pick.choice(self.classes)
            sender = f"{self.pick.choice([label, 'any'])}{self.pick.randrange(8)}"
            user = self.pick.choice([None, None, f"user{self.pick.randrange(30)}"])
            self.send(self.text(label), label, sender=sender, user=user)

    def copies(self):
        for number in range(int(tuning.COPY_RULE[0]) + 20):
            user = self.pick.choice([None, "shop"])
            self.send(f"your code for the shop is {number} and it expires soon", "ham", user=user)
            self.ordinary(2)
        self.send("your code for the shop is 77 and it expires soon", "ham")
        self.undo(-1)
        self.send("your code for the shop is 78 and it expires soon", action=PREDICT | AUTOLEARN)

    def false_reports(self):
        for _ in range(12):
            self.send(self.text("ham"), "spam")
        campaign = self.text("ham", 14, purity=1)
        for number in range(5):
            self.send(f"{campaign} {number}", "spam")

    def dissent(self):
        self.send(self.text("ham", 9, purity=1), "news", user="ann")
        self.send(self.text("ham", 9, purity=1), "news", user="ann")
        for _ in range(3):
            self.send(self.text("news"), "news")
        for _ in range(3):
            template = self.text("ham", 12, purity=1)
            for user in ("cy", "cy", "dee"):
                self.send(template, "spam", user=user)
        for _ in range(int(tuning.FREE_DISSENT) + 10):
            self.send(self.text("ham", purity=1), "spam", user="eve")
        for _ in range(10):
            self.send(self.text("ham", purity=1), action=PREDICT | AUTOLEARN, user="eve")

    def slip(self):
        """A class of one label, beside one that has grown far larger."""
        while sum(event.label == "ham" for event in self.events) < tuning.MARGINAL + 10:
            self.ordinary(1)
            self.send(self.text("ham"), "ham")
        self.send(self.text("spam"), "spma")

    def dissent_for_a_grown_class(self):
        while sum(event.label == "ham" for event in self.events) < tuning.YOUNG_CLASS + 10:
            self.send(self.text("ham"), "ham")
        for _ in range(3):
            template = self.text("spam", 12, purity=1)
            for user in ("cy", "cy", "dee"):
                self.send(template, "ham", user=user)
            self.send(self.text("spam", 12, purity=1), "ham", user="dee")

    def padding(self):
        texts = {label: [self.text(label, 12, 1) for _ in range(30)] for label in ("ham", "spam")}
        for ham, spam in zip(*texts.values(), strict=True):
            self.send(ham, "ham")
            self.send(spam, "spam")
        for label, spam in (("ham", texts["spam"][:3]), (None, texts["spam"][3:9])):
            self.send(" ".join(spam + texts["ham"]), label)  # The first raises the margin.
        for label, length in product((None, "ham", "spam", None), (1, 12, 20, 30, 40)):
            before, after = (self.text("ham", 60, purity=0.9) for _ in range(2))
            spam = self.text("spam", length, purity=1)
            self.send(f"{before} {spam} {after}", label, sender="ham1")
        self.send(" ".join(event.message["text"] for event in self.events[:200]), "ham")

    def gibberish(self, length):
        return " ".join("".join(self.pick.choices("gjkqvxz", k=5)) for _ in range(length))

    def strangers(self):
        familiar = " ".join(event.message["text"] for event in self.events[:6])
        texts = ["", self.gibberish(2), f"{self.gibberish(150)} {familiar}"]
        for gap in (1, 2, 3) * 4:
            words = self.text("ham", purity=1).split()
            texts.append(" ".join(f"{word} {self.gibberish(gap)}" for word in words))
        for text in texts:
            self.send(text, action=PREDICT | AUTOLEARN)
        self.send("", "ham")

    def unlabelled(self, count):
        for _ in range(count):
            text = self.text(self.pick.choice(self.classes), purity=0.4)
            user = self.pick.choice([None, "cy", "eve"])
            self.send(text, action=PREDICT | AUTOLEARN, sender="any1", user=user)

    def retractions(self):
        """A third of all the messages are taken back, and so are some labels at once."""
        for place in self.pick.sample(range(50, len(self.events)), len(self.events) // 3):
            event = self.events[place]
            is_undone = any(other.undoes == place for other in self.events)
            is_learned = event.label in self.classes or event.action == PREDICT | AUTOLEARN
            if is_learned and not is_undone:
                self.undo(place)
        for user in (None, "ann", "eve"):
            self.send(self.text("ham"), "spam", sender="ham1", user=user)
            self.undo(-1)
            self.ordinary(3)
