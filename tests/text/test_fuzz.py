"""Any text and any mail is scanned, and alike in a batch, alone and when it is spelled."""

import functools

from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer
from stream_nb.text.mail import parse_mail, read_plainly
from tests.caps import capped_share
from tests.fuzzing import BITS, any_text, mutated_bytes, with_effort
from tests.text.reading import hashes_of


@functools.cache
def tokenizer(variant, ngrams, mail):
    return Tokenizer(ModelSettings(variant=variant, ngrams=ngrams, mail=mail, stop_words=("a",)))


def texts(pick, folder):
    mail = pick.random() < 0.6
    batch = [any_text(pick), any_text(pick), any_text(pick)]
    if mail:
        batch[0] = mutated_bytes(pick, batch[0].encode(errors="surrogatepass"))
    variant = pick.choice(["adaptive", "adaptive", "multinomial", "bernoulli"])
    reader = tokenizer(variant, pick.randint(1, 4), mail)
    hashes, bounds, *_ = reader.scan(batch)
    for i, content in enumerate(batch):
        alone = hashes_of(reader, content)
        assert alone == hashes[bounds[i] : bounds[i + 1]].tolist()
        assert set(alone) == set(reader.spell(content))


@with_effort
def test_texts(effort, tmp_path):
    assert capped_share(texts, 400 * effort, tmp_path) == 1


TAGS = "a b body caption div font form li math nobr noscript option p script select span style svg "
TAGS += "table td template textarea title tr xmp img foreignObject frameset button h1"
MARKUP = [f"<{end}{name}>" for name in TAGS.split() for end in ("", "/")]
MARKUP += ["<b a=#>", "<font color=#>", "<p hidden>", "<i style='color:#'>", "<a href=#>", "x"]
MARKUP += ["<!--", "-->", "<![CDATA[", "]]>", " a#=", " alt=", "'", "&amp;", "&#", "<", ">"]
SHEET = [":is(", ":not(", ":has(", ":nth-child(1 of ", ")", " div", " p", ">", "+", "~", "*", ","]
SHEET += ["{", "}", "{display:none}", "{a#:b}", "@media screen{", "[a]", "/*", "*/", "\\", "&", '"']
MIME = [*BITS, "\nContent-Type: multipart/mixed; boundary=#\n\n--#", "=?utf-8?q?", "\n ", "a?="]
MIME += ["\nContent-Type: message/global\n", "; name=a.eml", "; name*#*=a", "(", "QQ==", "=\n"]


def repeated(pick, bits):
    """A few runs, each of a few bits many times over. `#` becomes the number of the repeat."""
    runs = []
    for _ in range(pick.randint(1, 4)):
        unit = "".join(pick.choices(bits, k=pick.randint(1, 3)))
        times = pick.choice([1, 1, 8, 60, 400, 4000, 60_000 // len(unit)])
        runs += (unit.replace("#", str(i)) for i in range(times))
    return "".join(runs)


def repetitive_mail(pick, folder):
    """Work that is worse than linear shows only where something is repeated."""
    page = "Content-Type: text/html\n\n<p hidden>x</p>"
    match pick.randrange(3):
        case 0:
            mail = pick.choice(["", "Subject: ", "Content-Type: "]) + repeated(pick, MIME)
        case 1:
            mail = page + pick.choice(["", "<style>p{}</style>"]) + repeated(pick, MARKUP)
        case _:
            nesting = pick.choice(["<div>", "<p>", "<div><p>"]) * pick.choice([5, 60, 500])
            mail = f"{page}<style>{repeated(pick, SHEET)}{{display:none}}</style>{nesting}"
    parse_mail(mail)
    read_plainly(mail)


@with_effort
def test_no_mail_makes_a_parser_raise_or_run_away(effort, tmp_path):
    assert capped_share(repetitive_mail, 150 * effort, tmp_path) == 1
