"""A generated stream of ham and spam, for the demo and the benchmarks."""

import random
from collections.abc import Iterator

_HAM = (
    "{hello} are we still on for {event} {when}?",
    "running late, see you at {event} in {n} minutes",
    "can you {ask} the {thing} {when}? thanks",
    "{hello} I left the {thing} at {place}",
    "{event} has moved to {when}, same place",
    "did you get my message about the {thing}?",
    "call me {when}, it is about {event}",
    "{place} is closed {when}, shall we skip {event}?",
)
_CAMPAIGNS = (
    (
        "WINNER! {ask} your £{n}00 prize {when}, call 09{digits}",
        "free entry to our {n}k draw, text WIN to {digits}",
        "{hello} you have won a {thing}! claim it {when}",
    ),
    (
        "{hello} your {thing} is held at {place}. pay the fee at {site}",
        "we missed you {when}. {ask} your parcel at {site}",
        "did you get our message about the {thing}? see {site}",
    ),
    (
        "{hello} this is my new number, can you send {n}0 {when}?",
        "I lost my phone at {place}, can you pay for the {thing}? thanks",
        "are you free {when}? earn {n}00 a day from {place}",
    ),
)
_WORDS = {
    "hello": ("hi,", "hey", "morning!", "hello", "sorry,", "good news:"),
    "event": ("lunch", "dinner", "the meeting", "football", "the film", "class", "coffee"),
    "when": ("today", "tonight", "tomorrow", "now", "on friday", "next week", "later"),
    "ask": ("collect", "check", "send", "confirm", "bring", "book"),
    "thing": ("ticket", "laptop", "invoice", "bike", "parcel", "voucher", "report", "car"),
    "place": ("home", "the office", "the depot", "the station", "school", "the shop"),
}


def messages(count: int, seed: int = 0) -> Iterator[dict[str, str]]:
    """Generate labelled messages. A fifth are spam, whose campaign changes twice on the way."""
    pick = random.Random(seed)
    for i in range(count):
        is_spam = pick.random() < 0.2
        template = pick.choice(_CAMPAIGNS[campaign(i, count)] if is_spam else _HAM)
        words = {name: pick.choice(choices) for name, choices in _WORDS.items()}
        digits = pick.randrange(10**4, 10**7)
        text = template.format(
            n=pick.randint(2, 50), digits=digits, site=f"p{digits:x}.example", **words
        )
        yield {"id": f"m{i}", "text": text, "label": "spam" if is_spam else "ham"}


def campaign(index: int, count: int) -> int:
    """Which campaign of spam is running at one of `count` messages."""
    return index * len(_CAMPAIGNS) // count
