"""HTML as its reader sees it. Every sample is generated."""

import random
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from stream_nb.text.mail.html import page, read_html
from stream_nb.text.mail.html.tags import MAX_ELEMENTS
from tests.fuzzing import with_effort


@pytest.mark.parametrize(
    "hidden",
    [
        "<!-- decoy -->",
        "<script>if (a<b) decoy('\"')</script>",
        "<style>decoy {}</style>",
        "<title>decoy</title>",
        '<img src="data:image/png;base64,AAAA">',
        "<div hidden><a href=decoy>decoy</a></div>",
        '<div style="DISPLAY: none !important"><p>decoy</p></div>',
        '<span style="visibility:hidden">decoy</span>',
        '<span style="font-size:0px"><b>decoy</b></span>',
        '<span style="opacity:0.0">decoy</span>',
        '<div style="max-height:0;overflow:hidden">decoy</div>',
        '<font color="#000" style="background:black">decoy</font>',
        '<font color="#FFFFFF">decoy</font>',
        '<font color="fefefe">decoy</font>',
        '<span style="color:rgb(250, 250, 250)">decoy</span>',
        '<span style="color:snow">decoy</span>',
        '<span style="color:transparent">decoy</span>',
        '<span style="background:#111">decoy</span>',
        '<span style="font:0/0 a">decoy</span>',
        '<span style="font-size:10%"><b style="font-size:.5em">decoy</b></span>',
        '<span style="display:/**/n&#111;ne!important;display:inline">decoy</span>',
        '<span style="position:absolute;left:-9999px">decoy</span>',
        '<span style="position:fixed;top:-100em">decoy</span>',
        '<span style="position:absolute;right:-5000px">decoy</span>',
        '<span style="margin-left:-9999px">decoy</span>',
        '<span style="display:inline-block;text-indent:-9999px">decoy</span>',
        '<span style="position:absolute;clip:rect(0,0,0,0)">decoy</span>',
        '<span style="transform:scale(0)">decoy</span>',
        "<template><p>decoy</p></template>",
    ],
)
def test_hidden_content_is_not_read(hidden):
    assert read_html(f"pri{hidden}ze") == ("prize", "")
    assert read_html(f"{hidden * 2000}prize").text == "prize"


@pytest.mark.parametrize(
    "html",
    [
        "<p>a</p><p>b</p>",
        "a<br>b",
        "<table><tr><td>a<td>b</table>",
        "&#97;&nbsp;b",
        '<div style="font-size:0"><span style="font-size:14px">a b</span></div>',
        '<div style="background-color:navy"><font color=white>a b</font></div>',
        '<p style="opacity:0.9;font-size:0.8em" title="x > y">a b',
        "<p hidden>decoy<p>a b",
        "<p hidden>decoy<div>a b</div></p>",
        "<table hidden>a b</table>",
        "<p><font color=white></p><p>decoy</font>a b",
        "<!-->a <!--->b<!-- -- > decoy --!>",
        "<script></x</script>a b",
        "<svg><style/></svg>a b",
        "a<font color=white>&nbsp;</font>b",
        '<div color=white text=white>a <font color="#999">b',
        '<div style="font-size:0"><p style="font:14px Arial">a</p><font size=3>b</font></div>',
        '<style>.r{font-size:14px}</style><div style="font-size:0"><p class=r>a b</p></div>',
        "<style>td{background:navy}</style><table><td><font color=white>a b",
        "<style>p{display:none} #x{display:block}</style><p id=x>a b",
        "<style>@media print{p{display:none}} p:hover{display:none}</style><p>a b",
        "<style>@media (max-width:400px){p{display:none}}</style><p>a b",
        '<div style="visibility:hidden">decoy<p style="visibility:visible">a b',
        '<div style="background:url(x.png)"><font color=white>a b',
        "<font color=white><a href=x>a b</a>",
        '<div style="margin-left:-2000px"><p style="margin-left:2000px">a b',
    ],
)
def test_visible_content_is_read(html):
    assert read_html(html).text.split() == ["a", "b"]


@pytest.mark.parametrize(
    "html",
    [
        pytest.param("<div>" * (5 * MAX_ELEMENTS), id="depth"),
        pytest.param("<p " + " ".join(f"a{i}" for i in range(500_000)) + ">", id="attributes"),
        pytest.param("".join(f"<body a{i}>" for i in range(MAX_ELEMENTS)), id="bodies"),
        pytest.param(
            "<p>" + "".join(f"<b id={i}>" for i in range(5000)) + "<p>." * 5000, id="open"
        ),
        pytest.param(f"<p><b style='{'a:b;' * 2_000_000}'>" + "<p>." * 290, id="repeated"),
        pytest.param(f"<style>*{{a:{'b' * 100_000}}}</style>" + "<p>" * 15_000, id="sheet"),
        pytest.param("<style>" + "a~p{a:b}" * 500 + "</style>" + "<p>" * 15_000, id="siblings"),
        pytest.param("<i hidden>" * 500 + "</b>" * 500_000, id="stray"),
        pytest.param("<a" * 100_000 + ">", id="brackets"),
    ],
)
def test_html_that_is_quadratic_to_parse_is_still_read(html):
    assert read_html(f"{html} prize").text.endswith("prize")


@pytest.mark.parametrize(
    "sheet",
    [
        ".x { display: none }",
        "div > SPAN[class^=x], q { visibility: hidden }",
        "#y { color: #fefefe }",
        "span:first-child { position: absolute; left: -9999px }",
        "<!-- /* } */ .x { font-size: 0 !important } span#y { font-size: 9pt } -->",
        "@media screen { .x { display: none } }",
        "@media only screen and (min-width: 1px) { .x { display: none } }",
        "@media (max-width: 9999px) { .x { display: none } }",
    ],
)
def test_what_a_style_sheet_hides_is_not_read(sheet):
    decoy = f"<span class=x id=y data-css-inline=ignore>{'decoy ' * 2000}</span>"
    assert read_html(f"<div>{decoy}prize</div><style>{sheet}</style>").text == "prize"


@pytest.mark.parametrize(
    "html",
    [
        "<span><div hidden></span>decoy</div>prize",
        "<b><p style='color:white'></b>decoy</p>prize",
        "<div hidden><table><td></div>decoy</table></div>prize",
        "<tr><li hidden></tr>decoy</li>prize",
        "<td bgcolor=gray><font color=white>decoy</font></td>prize",
        "<table bgcolor=gray><font color=white>decoy</font></table>prize",
        "<font color=white><table bgcolor=gray>decoy</table></font>prize",
        "<body bgcolor=white><body bgcolor=gray><font color=white>decoy</font>prize",
        "<span><summary hidden></span>decoy</summary>prize",
        "<div hidden><marquee></div>decoy</marquee></div>prize",
        "<option><dd hidden></option>decoy</dd>prize",
        "<h1 style='background:gray'><h2 style='color:white'>decoy</h2>prize",
        "<svg style='background:gray'><div style='color:white'>decoy</div>prize",
        "decoy<body text=white><font color=black>prize</font>",
    ],
)
def test_a_tag_that_browsers_ignore_or_move_uncovers_nothing(html):
    assert read_html(html).text == "prize"


SOUP_TAGS = """a b body button caption dd div dt fieldset font form h1 h2 head html label li marquee
math noscript object option p select span summary svg table td tr ul"""
SOUP_STYLES = ["", "", "", " hidden", " bgcolor=gray", " style=color:white", " style=color:black"]


def tag_soup(pick):
    """A few kinds of tag, opened and closed at random around numbered words."""
    tags = pick.sample(SOUP_TAGS.split(), 3)
    pieces = []
    for number in range(10):
        tag = pick.choice(tags)
        start_tag = f"<{tag}{pick.choice(SOUP_STYLES)}>"
        pieces.append(pick.choice([start_tag, start_tag, f"</{tag}>", f" word{number} "]))
    return "".join(pieces)


@with_effort
def test_tag_soup_shows_no_word_that_is_hidden_once_a_parser_has_nested_it(effort):
    for seed in range(5000 * effort):
        html = tag_soup(random.Random(seed))
        nested = page._Reading(LexborHTMLParser(html).html).page()
        assert set(read_html(html).text.split()) <= set(nested.text.split()), html


def test_a_linked_style_sheet_is_never_loaded(tmp_path):
    (sheet := tmp_path / "a.css").write_text("p { display: none }")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for address in sheet, sheet.as_uri(), f"http://127.0.0.1:{server.getsockname()[1]}/a.css":
            head = f'<link rel=stylesheet href="{address}"><style>@import "{address}";</style>'
            assert read_html(f"{head}<p>prize").text == "prize"
        with pytest.raises(BlockingIOError):
            server.accept()


def test_text_is_unescaped_once():
    assert read_html("1 < 2 &amp;lt; &lt;b&gt; <xmp><!-- a</xmp>").text == "1 < 2 &lt; <b> <!-- a"


PIECES = [
    *[
        "<",
        ">",
        "</",
        "/",
        "=",
        '"',
        "'",
        " ",
        "<!--",
        "-->",
        "<!",
        "&",
        "&#",
        "\0",
        "\1",
        "é",
        "x",
    ],
    *["<a", "<p", "<b>", "<td>", "<table>", "</p>", "</a>", "<style>", "</style>", "<xmp>", "<br"],
    *[" href", " src", " hidden", " size", " text", " style=", "<font color=", "<td bgcolor="],
    *["font:", "font-size:", "color:", "background:", "margin:", "opacity:", ";", "p{", "}"],
    *["0", "-", ".", "1e999", "9999", "%", "em", "#", "fff", "rgb(", "hsl(", ",", ")", "\ud800"],
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from([1, 1, 50]))
def test_nothing_that_follows_can_take_away_the_start_of_a_page(pieces, times):
    assert read_html("prize " + "".join(pieces) * times).text.startswith("prize")
