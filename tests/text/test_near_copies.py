import numpy as np
import pytest

from stream_nb.text import ParsedMail
from stream_nb.text.near_copies import EXCERPT_CHARACTERS, excerpt, nearest, sketch

TEMPLATES = [
    "Your code is {number}.",
    "Hi {name}, your parcel {number} is waiting at the depot. Pay the fee at {link}",
    "Hi {name}, your table for {number} is booked. Write to {name}@example.org to change it",
    "{name}, ваш заказ {number} готов к выдаче. Подробности на сайте {link}",
    "{name}您好，您的快递已到小区门口的驿站，取件码{number}，请今天及时领取{link}",
    "مرحبا {name}، تم إيداع {number} في حسابك، للتفاصيل اضغط على الرابط {link}",
    "คุณ{name} ได้รับรางวัล{number}บาท กรุณากดรับภายในวันนี้{link}",
]
FILLINGS = [
    {"name": "Anna", "number": "7", "link": "http://a.example/x"},
    {"name": "Ibrahim", "number": "1,250.00", "link": "short.example/QwErTyUiOpAsDfGh"},
    {"name": "王伟", "number": "ＡＢ９９X41", "link": "HTTPS://www.example.net/?id=" + "k" * 200},
]


@pytest.mark.parametrize("filling", FILLINGS[1:])
def test_a_copy_is_near_its_own_template_and_no_other(filling):
    firsts = [sketch(template.format(**FILLINGS[0])) for template in TEMPLATES]
    for index, template in enumerate(TEMPLATES):
        copy = sketch(template.format(**filling))
        assert nearest(copy, firsts) == index
        assert nearest(copy, firsts[:index] + firsts[index + 1 :]) is None


def test_texts_of_the_same_common_words_are_not_copies():
    common = "the a to of and you is it my card money can how why not when pay"
    random = np.random.default_rng(0)
    sketches = [sketch(" ".join(random.choice(common.split(), 12))) for _ in range(100)]
    assert all(nearest(each, sketches[:index]) is None for index, each in enumerate(sketches))


@pytest.mark.parametrize("text", ["", "a", "🙂", "\ud800", "\ufdfa" * 5000, "a." * 5000])
def test_any_text_is_a_copy_of_itself_alone(text):
    assert nearest(sketch(text), [sketch("b"), sketch(text)]) == 1


def test_only_the_start_is_read():
    start = "word " * (EXCERPT_CHARACTERS // 5)
    assert sketch(start + "something else " * 100_000) == sketch(start)


def test_an_excerpt_is_short_text():
    mail = ParsedMail({"subject": "Hello", "": "one\n\n two " + "x" * 5000}, is_plain=False)
    assert excerpt(mail).startswith("Subject: Hello\none two x")
    assert len(excerpt(mail)) == EXCERPT_CHARACTERS
    assert excerpt(b"caf\xc3\xa9 \xff") == "café \ufffd"
